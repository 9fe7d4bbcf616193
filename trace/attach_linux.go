package trace

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/trace/internal/probe"
)

// limits come to about 8 MiB of the kernel's memory.
var limits = probe.Limits{Threads: 16384, Sockets: 16384, Ports: 1024}

// bpfRecorder puts a probe's records in the terms of a Report.
type bpfRecorder struct{ *probe.Probe }

func attach(pid int) (recorder, error) {
	p, err := probe.Attach(pid, limits)
	if err != nil {
		return nil, err
	}
	return bpfRecorder{p}, nil
}

func (b bpfRecorder) report() (Report, error) {
	s, err := b.Snapshot()
	if err != nil {
		return Report{}, err
	}
	pid, name := b.Process()
	r := Report{
		PID:        pid,
		Name:       printable(name),
		Elapsed:    time.Duration(s.Now - s.Began),
		Exited:     s.Exited,
		Running:    time.Duration(s.Running),
		Woken:      waitsFrom(s.Woken),
		Preempted:  waitsFrom(s.Preempted),
		Unrecorded: s.Unrecorded,
	}
	for _, socket := range s.Sockets {
		r.Connections = append(r.Connections, connectionFrom(socket, s.Began))
	}
	slices.SortFunc(r.Connections, func(a, b Connection) int { return cmp.Or(a.Remote.Compare(b.Remote), a.Local.Compare(b.Local)) })
	return r, nil
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r == utf8.RuneError || !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, text)
}

func waitsFrom(w probe.Waits) Waits {
	waits := Waits{Longest: time.Duration(w.Longest)}
	for k, b := range w.Buckets {
		waits.Count += b.Count
		waits.Total += time.Duration(b.Total)
		waits.Buckets = append(waits.Buckets, Bucket{From: probe.Bounds[k], Count: b.Count, Total: time.Duration(b.Total)})
	}
	return waits
}

func connectionFrom(s probe.Socket, began uint64) Connection {
	c := Connection{
		Local:         netip.AddrPortFrom(netip.AddrFrom16(s.LocalIP).Unmap(), s.LocalPort),
		Remote:        netip.AddrPortFrom(netip.AddrFrom16(s.RemoteIP).Unmap(), s.RemotePort),
		State:         stateName(s.FirstState),
		Sent:          s.Sent.Growth(),
		Retransmitted: s.Retransmitted.Growth(),
		// The peer may also be reporting repeats from before the trace.
		Spurious:   min(s.Spurious.Growth(), s.Retransmitted.Growth()),
		Stalls:     s.Stalls,
		Dropped:    s.Dropped,
		Received:   s.Received.Growth(),
		OutOfOrder: s.OutOfOrder.Growth(),
		Gaps:       s.Gaps,
	}
	if s.RTTCount > 0 {
		c.MinRTT, c.MaxRTT = time.Duration(s.RTTMin)*time.Microsecond, time.Duration(s.RTTMax)*time.Microsecond
		// The record may have been read between the updates of the sum and the count.
		c.MeanRTT = min(max(time.Duration(s.RTTSum/s.RTTCount)*time.Microsecond, c.MinRTT), c.MaxRTT)
	}
	for _, change := range s.Changes[:s.Changed] {
		c.State = stateName(change.To)
		c.Changes = append(c.Changes, Change{At: max(time.Duration(change.At-began), 0), From: stateName(change.From), To: c.State})
	}
	return c
}

var stateNames = map[uint32]string{
	unix.BPF_TCP_ESTABLISHED: "ESTABLISHED",
	unix.BPF_TCP_SYN_SENT:    "SYN_SENT",
	unix.BPF_TCP_SYN_RECV:    "SYN_RECV",
	unix.BPF_TCP_FIN_WAIT1:   "FIN_WAIT1",
	unix.BPF_TCP_FIN_WAIT2:   "FIN_WAIT2",
	unix.BPF_TCP_TIME_WAIT:   "TIME_WAIT",
	unix.BPF_TCP_CLOSE:       "CLOSE",
	unix.BPF_TCP_CLOSE_WAIT:  "CLOSE_WAIT",
	unix.BPF_TCP_LAST_ACK:    "LAST_ACK",
	unix.BPF_TCP_LISTEN:      "LISTEN",
	unix.BPF_TCP_CLOSING:     "CLOSING",
}

func stateName(state uint32) string {
	if name, ok := stateNames[state]; ok {
		return name
	}
	return fmt.Sprint("STATE_", state)
}
