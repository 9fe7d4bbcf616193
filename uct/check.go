package uct

import (
	"errors"
	"fmt"
	"strings"
)

const maxName = 32

func checkTransport(t Transport) error {
	foreign := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '_' }
	if t.Name == "" || len(t.Name) > maxName || strings.ContainsFunc(t.Name, foreign) {
		return fmt.Errorf("uct: transport name %q: want 1 to %d lower-case letters, digits or underscores", t.Name, maxName)
	}
	if t.Open == nil {
		return fmt.Errorf("uct: transport %s: Transport.Open is missing", t.Name)
	}
	return nil
}

// faults gathers all that is wrong with a table, so that its author sees it at once.
type faults []string

func (f *faults) unless(ok bool, fault string) {
	if !ok {
		*f = append(*f, fault)
	}
}

func (f faults) err() error {
	if len(f) == 0 {
		return nil
	}
	return errors.New(strings.Join(f, "; "))
}

func checkIface(ops IfaceOps) error {
	var f faults
	f.unless(ops.Query != nil, "IfaceOps.Query is missing")
	f.unless(ops.Address != nil, "IfaceOps.Address is missing")
	f.unless(ops.Reachable != nil, "IfaceOps.Reachable is missing")
	f.unless(ops.Connect != nil, "IfaceOps.Connect is missing")
	f.unless(ops.Progress != nil, "IfaceOps.Progress is missing")
	f.unless(ops.Close != nil, "IfaceOps.Close is missing")
	f.unless((ops.Listen == nil) == (ops.Dial == nil), "IfaceOps.Listen and Dial must come together")
	f.unless(ops.EventFD == nil || ops.Arm != nil, "IfaceOps.EventFD needs Arm")
	if ops.Query != nil {
		a := ops.Query()
		f.unless(a.MaxShort >= MinShort, fmt.Sprintf("IfaceAttr.MaxShort is %d, below %d", a.MaxShort, MinShort))
		f.unless(min(a.MaxBcopy, a.MaxZcopy, a.MaxIov) >= 0, "IfaceAttr has a negative limit")
		f.unless(a.Cost.Bandwidth > 0, "IfaceAttr.Cost.Bandwidth must be positive")
		f.unless(min(a.Cost.Latency, a.Cost.Overhead) >= 0, "IfaceAttr.Cost has a negative time")
	}
	return f.err()
}

func checkEndpoint(ops EndpointOps, a IfaceAttr) error {
	var f faults
	f.unless(ops.AMShort != nil, "EndpointOps.AMShort is missing")
	f.unless(ops.Close != nil, "EndpointOps.Close is missing")
	f.unless((ops.AMBcopy != nil) == (a.MaxBcopy > 0), "EndpointOps.AMBcopy and IfaceAttr.MaxBcopy must come together")
	f.unless((ops.AMZcopy != nil) == (a.MaxZcopy > 0), "EndpointOps.AMZcopy and IfaceAttr.MaxZcopy must come together")
	f.unless(ops.AMShortIov == nil || a.MaxIov > 0, "EndpointOps.AMShortIov needs IfaceAttr.MaxIov")
	f.unless(ops.AMZcopy == nil || a.MaxIov > 0, "EndpointOps.AMZcopy needs IfaceAttr.MaxIov")
	f.unless((ops.BeginBatch == nil) == (ops.EndBatch == nil), "EndpointOps.BeginBatch and EndBatch must come together")
	f.unless((ops.PendingAdd == nil) == (ops.PendingPurge == nil), "EndpointOps.PendingAdd and PendingPurge must come together")
	return f.err()
}
