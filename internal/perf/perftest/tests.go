// Package perftest is "weft perf" but for its flags and its output: ucx_perftest's tests, a
// client that measures them, and a server that plays the other side.
//
// The two meet on a TCP connection of their own, which carries the job, the addresses for
// the data, and the reason if either gives up. The loops are those of packages perf and uctperf.
package perftest

import (
	"slices"

	"github.com/weft/weft/internal/perf"
)

// Layer is the interface that a test calls.
type Layer string

// The layers.
const (
	UCP Layer = "ucp"
	UCT Layer = "uct"
)

// Test is one of ucx_perftest's.
type Test struct {
	Name    string
	Layer   Layer
	Pattern perf.Pattern
	Window  int  // the default of -O
	Waits   bool // an iteration waits for the peer, so its time is a latency and not an overhead
	About   string
}

// Tests are all of them.
var Tests = []Test{
	{"tag_lat", UCP, perf.PingPong, 1, true, "tagged messages, there and back"},
	{"tag_bw", UCP, perf.Stream, perf.Window, false, "tagged messages, one way"},
	{"tag_sync_lat", UCP, perf.SyncPingPong, 1, true, "synchronous sends, there and back"},
	{"tag_sync_bw", UCP, perf.SyncStream, perf.Window, false, "synchronous sends, one way"},
	{"ucp_am_lat", UCP, perf.ActivePingPong, 1, true, "active messages, there and back"},
	{"ucp_am_bw", UCP, perf.ActiveStream, perf.Window, false, "active messages, one way"},
	{"stream_lat", UCP, perf.BytePingPong, 1, true, "a ucpnet stream, there and back"},
	{"stream_bw", UCP, perf.ByteStream, 1, false, "a ucpnet stream, one way"},
	{"ucp_put_lat", UCP, perf.PutPingPong, 1, true, "puts, there and back"},
	{"ucp_put_bw", UCP, perf.Put, perf.Window, false, "puts, one way"},
	{"ucp_get", UCP, perf.Get, 1, true, "gets"},
	// UCX's adds finish as they leave. ucp's finish when they are answered, so one at a time would be ucp_fadd.
	{"ucp_add", UCP, perf.Add, perf.Window, false, "atomic adds, many at a time"},
	{"ucp_fadd", UCP, perf.FetchAdd, 1, true, "atomic fetch-and-adds"},
	{"ucp_swap", UCP, perf.Swap, 1, true, "atomic swaps"},
	{"ucp_cswap", UCP, perf.CompareAndSwap, 1, true, "atomic compare-and-swaps"},

	{"am_lat", UCT, perf.ActivePingPong, 1, true, "active messages, there and back"},
	{"am_bw", UCT, perf.ActiveStream, 1, false, "active messages, one way"},
	{"put_lat", UCT, perf.PutPingPong, 1, true, "puts, there and back"},
	{"put_bw", UCT, perf.Put, perf.Window, false, "puts, one way"},
	{"get", UCT, perf.Get, 1, true, "gets"},
	{"get_bw", UCT, perf.Get, perf.Window, false, "gets, many at a time"},
	{"add_lat", UCT, perf.AddPingPong, 1, true, "atomic adds, there and back"},
	{"add_mr", UCT, perf.Add, 1, false, "atomic adds, one way"},
	{"fadd", UCT, perf.FetchAdd, 1, true, "atomic fetch-and-adds"},
	{"swap", UCT, perf.Swap, 1, true, "atomic swaps"},
	{"cswap", UCT, perf.CompareAndSwap, 1, true, "atomic compare-and-swaps"},
}

// overview is what is measured if no test is named.
var overview = Tests[:2:2]

func findTest(name string) (Test, bool) {
	if k := slices.IndexFunc(Tests, func(t Test) bool { return t.Name == name }); k >= 0 {
		return Tests[k], true
	}
	return Test{}, false
}

func (t Test) order(size int) perf.Order { return perf.Order{Pattern: t.Pattern, Size: int64(size)} }
