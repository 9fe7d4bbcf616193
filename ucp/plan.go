package ucp

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

// Plan says which way each operation goes, and why others were passed over.
type Plan struct {
	Routes  []Route
	Skipped []Skipped
}

// Route covers sizes from MinSize to the next Route of the same Op.
type Route struct {
	Op      string // "tag", "am", "put", "get", "atomic"
	MinSize int
	// A message's Protocol is "eager-" or "rendezvous-", which waits for the receiver, and then
	// "short" (one message), "copy" or "zcopy" (pieces, copied or not). A remote access is
	// "mapped" (the processor's own), "zcopy" or "native" (the transport's), or "emulated" in
	// messages, as is any access to a region that the transport cannot reach itself.
	Protocol   string
	Transports []string // those that carry the payload, one entry per rail: "shm", "tcp"
}

// Skipped is a transport that does not carry an endpoint's data.
type Skipped struct {
	Transport, Device string
	Reason            error
}

// Plan returns e's plan. The transports are chosen by the time Dial or Accept returns.
func (e *Endpoint) Plan() Plan {
	p := Plan{Skipped: slices.Clone(e.skipped)}
	add := func(op string, t table, name func(protocol) string) {
		for _, s := range t {
			p.Routes = append(p.Routes, Route{Op: op, MinSize: s.min, Protocol: name(s.protocol), Transports: s.route.transports()})
		}
	}
	add("tag", e.protocols.tagged, protocol.String)
	add("am", e.protocols.active, protocol.String)
	for _, kind := range []requestKind{kindPut, kindGet} {
		add(opNames[kind], e.protocols.access, func(how protocol) string { return how.route.lanes[0].way(kind).name(kind) })
	}
	add("atomic", e.protocols.access[:1], func(protocol) string { return e.lane.way(kindAtomic).name(kindAtomic) })
	return p
}

// String lays the plan out as a table, with a line for each route and each skip.
func (p Plan) String() string {
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, r := range p.Routes {
		fmt.Fprintf(table, "%s\tfrom %d B\t%s\t%s\n", r.Op, r.MinSize, r.Protocol, strings.Join(r.Transports, "+"))
	}
	_ = table.Flush() // a Builder never fails
	for _, s := range p.Skipped {
		fmt.Fprintf(&b, "skipped %v\n", s.err())
	}
	return strings.TrimSuffix(b.String(), "\n")
}

// err returns the reason, prefixed with the transport's name unless it has that.
func (s Skipped) err() error {
	name := strings.TrimSuffix(s.Transport+"/"+s.Device, "/")
	if s.Reason != nil && strings.HasPrefix(s.Reason.Error(), name+": ") {
		return s.Reason
	}
	return fmt.Errorf("%s: %w", name, s.Reason)
}

// reasons returns an error of one line that wraps every reason.
func reasons(skipped []Skipped) error {
	if len(skipped) == 0 {
		return errors.New("there are no transports")
	}
	err := skipped[0].err()
	for _, s := range skipped[1:] {
		err = fmt.Errorf("%w; %w", err, s.err())
	}
	return err
}

// addSkip appends s, unless its transport and device have a reason already.
func addSkip(skipped []Skipped, s Skipped) []Skipped {
	if slices.ContainsFunc(skipped, func(o Skipped) bool { return o.Transport == s.Transport && o.Device == s.Device }) {
		return skipped
	}
	return append(skipped, s)
}
