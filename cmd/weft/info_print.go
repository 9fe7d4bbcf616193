package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weft/weft/internal/perf"
)

// infoPage prints sections, with a blank line between them.
type infoPage struct {
	*console
	begun bool
}

func (p *infoPage) section() {
	if p.begun {
		fmt.Fprintln(p)
	}
	p.begun = true
}

// rows prints a table, unless it has only its heading.
func (p *infoPage) rows(rows [][]string) {
	if len(rows) > 1 {
		p.section()
		p.table(rows...)
	}
}

func (r *infoReport) printHost(out *console) {
	p := infoPage{console: out}
	p.costs(r.Transports)
	p.limits(r.Transports)
	p.skips(r.PassedOver)
	p.settings(r.Settings, r.Unknown)
}

// printPeer leaves out the settings that have their defaults. Without a plan, it shows what
// this host lacks.
func (r *infoReport) printPeer(out *console) {
	p := infoPage{console: out}
	if r.Peer == nil {
		p.skips(r.PassedOver)
	} else {
		p.plan(r.Peer)
		p.skips(r.Peer.PassedOver)
	}
	p.settings(slices.DeleteFunc(slices.Clone(r.Settings), func(s infoSetting) bool { return s.Source == infoDefault }), r.Unknown)
}

func (p *infoPage) costs(transports []infoTransport) {
	rows := [][]string{{"TRANSPORT", "DEVICE", "LATENCY", "OVERHEAD", "BANDWIDTH", "DETAIL"}}
	for _, t := range transports {
		devices := t.Devices
		if len(devices) == 0 {
			devices = []infoDevice{{"-", t.Cost, t.Detail}}
		}
		for _, d := range devices {
			rows = append(rows, []string{
				t.Name, d.Name, infoTime(d.Cost.Latency), infoTime(d.Cost.Overhead), perf.FormatBandwidth(d.Cost.Bandwidth / 1e6), d.Detail,
			})
		}
	}
	p.rows(rows)
}

// infoTime is exact, since a cost is stated and not measured.
func infoTime(ns int64) string {
	if ns < int64(time.Microsecond) {
		return fmt.Sprintf("%d ns", ns)
	}
	return fmt.Sprintf("%g µs", float64(ns)/1e3)
}

func (p *infoPage) limits(transports []infoTransport) {
	rows := [][]string{{"TRANSPORT", "AM short/bcopy/zcopy", "PUT", "GET", "TAG", "ATOMICS", "IOV"}}
	for _, t := range transports {
		iov := "-"
		if t.MaxIov > 0 {
			iov = strconv.Itoa(t.MaxIov)
		}
		rows = append(rows, []string{t.Name, t.AM.String(), t.Put.String(), t.Get.String(), t.Tag.String(), string(t.Atomics), iov})
	}
	p.rows(rows)
}

func (l infoLimits) String() string {
	if l.Support != infoNative {
		return string(l.Support)
	}
	sizes := []string{"-", "-", "-"}
	for k, n := range []int{l.Short, l.Bcopy, l.Zcopy} {
		if n > 0 {
			sizes[k] = infoSize(n)
		}
	}
	return strings.Join(sizes, "/")
}

// infoSize is exact, and in the form that settings take.
func infoSize(n int) string {
	return strings.NewReplacer(" B", "", " ", "", "iB", "").Replace(perf.FormatSize(n))
}

func (p *infoPage) plan(peer *infoPeer) {
	p.section()
	fmt.Fprintf(p, "%s  worker %s", p.paint(bold, "PEER"), peer.Worker)
	if peer.Address != "" {
		fmt.Fprintf(p, " at %s, from %s", peer.Address, peer.LocalAddress)
	}
	fmt.Fprintln(p)
	rows := [][]string{{"OPERATION", "BYTES", "PROTOCOL", "TRANSPORT"}}
	for _, route := range peer.Plan {
		sizes, by := fmt.Sprintf("%d..", route.MinSize), route.Transports[0]
		if route.MaxSize != nil {
			sizes += strconv.Itoa(*route.MaxSize)
		} else if route.MinSize == 0 {
			sizes = "any"
		}
		if rails := len(route.Transports); rails > 1 {
			by += fmt.Sprintf(", %d rails", rails)
		}
		rows = append(rows, []string{route.Op, sizes, route.Protocol, by})
	}
	p.rows(rows)
}

// skips gives one entry to the devices that have the same reason.
func (p *infoPage) skips(skips []infoSkip) {
	const mostNamed = 6
	if len(skips) == 0 {
		return
	}
	var kinds []infoSkip
	parts := map[infoSkip][]string{}
	for _, s := range skips {
		kind := infoSkip{Transport: s.Transport, Reason: s.Reason, Cure: s.Cure}
		if parts[kind] == nil {
			kinds = append(kinds, kind)
		}
		parts[kind] = append(parts[kind], cmp.Or(s.Device, s.Feature))
	}
	p.section()
	fmt.Fprintln(p, p.paint(bold, "PASSED OVER"))
	for _, kind := range kinds {
		names := parts[kind]
		what := strings.TrimSpace(kind.Transport + " " + strings.Join(names[:min(len(names), mostNamed)], ", "))
		if len(names) > mostNamed {
			what += fmt.Sprintf(" and %d more", len(names)-mostNamed)
		}
		fmt.Fprintf(p, "%s: %s\n", what, kind.Reason)
		if kind.Cure != "" {
			fmt.Fprintf(p, "    %s %s\n", p.paint(green, "cure:"), kind.Cure)
		}
	}
}

func (p *infoPage) settings(settings []infoSetting, unknown []infoUnknown) {
	const widest = 40 // so that one list does not push every meaning off the screen
	rows := [][]string{{"SETTING", "VALUE", "SOURCE", "MEANING"}}
	var long []infoSetting
	for _, s := range settings {
		value, meaning := s.Value, s.Meaning
		if len(value) > widest {
			value, long = "(below)", append(long, s)
		}
		if s.Error != "" {
			meaning = p.paint(red, "malformed: "+s.Error) // the last column's width does not matter
		}
		rows = append(rows, []string{cmp.Or(s.Variable, "Config."+s.Field), value, string(s.Source), meaning})
	}
	p.rows(rows)
	if len(long)+len(unknown) > 0 {
		p.section()
	}
	for _, s := range long {
		fmt.Fprintf(p, "%s=%s\n", s.Variable, s.Value)
	}
	for _, u := range unknown {
		fmt.Fprintf(p, "%s %s is set, and weft has no such variable; the nearest is %s\n", p.paint(red, "unknown:"), u.Variable, u.Nearest)
	}
}
