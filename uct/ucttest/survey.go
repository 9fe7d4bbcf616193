package ucttest

import (
	"net"
	"reflect"
	"slices"
	"strings"

	"github.com/weft/weft/uct"
)

// survey is what opening finds out for the other tests.
type survey struct {
	devices           []string // that may carry data
	solitary          bool     // an interface reaches only itself
	native, completed entries
}

var opening = test{
	name: "open",
	rule: "a transport opens, connects to an address that it calls reachable, and carries a message each way",
	run: func(t *trial) {
		if t.badSeed != nil {
			t.breach(seedVariable+" is a number", "%w", t.badSeed)
			return
		}
		t.devices = t.chooseDevices()
		t.solitary = t.openTable(true).Reachable(t.openTable(true).address()) != nil
		t.native, t.completed = t.surveyTable(true), t.surveyTable(false)
		t.note("native: %v", t.native)
		if emulated := t.completed.without(t.native); len(emulated) > 0 {
			t.note("emulated: %v", emulated)
		}
		if absent := allEntries().without(t.completed).without(pairingEntries); len(absent) > 0 {
			t.note("not offered: %v", absent)
		}
	},
}

func (t *trial) surveyTable(bare bool) entries {
	from := t.openTable(bare)
	to := from
	if !t.solitary {
		to = t.openTable(bare)
	}
	a, _ := t.join(from, to)
	return entriesOf(from.IfaceOps, a.EndpointOps, false)
}

// chooseDevices returns the loopback devices, or the transport's own if it can use
// none of those. The interface that it asks never admits a peer.
func (t *trial) chooseDevices() []string {
	ops, err := uct.Open(t.Transport, uct.Params{})
	if err != nil {
		t.fail("Open failed: %w", err)
	}
	own := ops.Query().Devices
	t.ok(ops.Close(), "IfaceOps.Close")

	var loopback []string
	devices, _ := net.Interfaces() // a system that will not tell has none to offer
	for _, d := range devices {
		if d.Flags&net.FlagLoopback != 0 {
			loopback = append(loopback, d.Name)
		}
	}
	if len(own) == 0 || slices.ContainsFunc(own, func(name string) bool { return slices.Contains(loopback, name) }) {
		return loopback
	}
	t.note("the transport has no loopback device, and uses its own: %s", strings.Join(own, ", "))
	return own
}

// entries names funcs of the two tables: "AMShort", or "IfaceOps.Arm".
type entries []string

// pairingEntries are those that only an endpoint from NewEndpoint must have.
var pairingEntries = entries{"Address", "ConnectTo"}

func allEntries() entries { return entriesOf(uct.IfaceOps{}, uct.EndpointOps{}, true) }

func entriesOf(iface uct.IfaceOps, endpoint uct.EndpointOps, evenNil bool) (names entries) {
	add := func(prefix string, table reflect.Value) {
		for field, value := range table.Fields() {
			if value.Kind() == reflect.Func && (evenNil || !value.IsNil()) {
				names = append(names, prefix+field.Name)
			}
		}
	}
	add("", reflect.ValueOf(endpoint))
	add("IfaceOps.", reflect.ValueOf(iface))
	return names
}

func (e entries) has(names ...string) bool { return len(entries(names).without(e)) == 0 }

func (e entries) hasAccess() bool {
	return slices.ContainsFunc(e, func(name string) bool {
		return strings.HasPrefix(name, "Put") || strings.HasPrefix(name, "Get") || strings.HasPrefix(name, "Atomic")
	})
}

func (e entries) without(other entries) entries {
	return slices.DeleteFunc(slices.Clone(e), func(name string) bool { return slices.Contains(other, name) })
}

func (e entries) String() string { return strings.Join(e, ", ") }
