package uct

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/am"
	"github.com/weft/weft/atomics"
)

// minimal returns the least that passes Open, after the two funcs have had their way.
func minimal(spoilIface func(*IfaceOps, *IfaceAttr), spoilEndpoint func(*EndpointOps)) Transport {
	return Transport{Name: "minimal", Open: func(Params) (IfaceOps, error) {
		attr := IfaceAttr{AM: Limits{Short: MinShort}, Cost: Cost{Bandwidth: 1}}
		ops := IfaceOps{
			Query:     func() IfaceAttr { return attr },
			Address:   func() ([]byte, error) { return nil, nil },
			Reachable: func([]byte) error { return nil },
			Connect: func([]byte, Upcalls) (EndpointOps, error) {
				ep := EndpointOps{AMShort: func(am.ID, uint64, []byte) error { return nil }, Close: func() error { return nil }}
				spoilEndpoint(&ep)
				return ep, nil
			},
			Progress: func() int { return 0 },
			Close:    func() error { return nil },
		}
		spoilIface(&ops, &attr)
		return ops, nil
	}}
}

func TestOpenNamesWhatIsWrongWithAnInterface(t *testing.T) {
	for want, spoil := range map[string]func(*IfaceOps, *IfaceAttr){
		"IfaceOps.Query":     func(o *IfaceOps, _ *IfaceAttr) { o.Query = nil },
		"IfaceOps.Address":   func(o *IfaceOps, _ *IfaceAttr) { o.Address = nil },
		"IfaceOps.Reachable": func(o *IfaceOps, _ *IfaceAttr) { o.Reachable = nil },
		"IfaceOps.Connect":   func(o *IfaceOps, _ *IfaceAttr) { o.Connect = nil },
		"IfaceOps.Progress":  func(o *IfaceOps, _ *IfaceAttr) { o.Progress = nil },
		"IfaceOps.Close":     func(o *IfaceOps, _ *IfaceAttr) { o.Close = nil },
		"EventFD needs Arm":  func(o *IfaceOps, _ *IfaceAttr) { o.EventFD = func() int { return 0 } },
		"AM.Short is 255":    func(_ *IfaceOps, a *IfaceAttr) { a.AM.Short-- },
		"Bandwidth":          func(_ *IfaceOps, a *IfaceAttr) { a.Cost.Bandwidth = 0 },
		"negative time":      func(_ *IfaceOps, a *IfaceAttr) { a.Cost.Latency = -1 },
	} {
		_, err := Open(minimal(spoil, nil), Params{})
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, "minimal")
	}
	for _, name := range []string{"", "Upper", "a,b", "^a"} {
		_, err := Open(Transport{Name: name}, Params{})
		require.ErrorContains(t, err, "transport name")
	}
	_, err := Open(Transport{Name: "x"}, Params{})
	require.ErrorContains(t, err, "Transport.Open")
}

func TestConnectNamesWhatIsWrongWithAnEndpoint(t *testing.T) {
	up := Upcalls{Receive: func(am.ID, uint64, []byte) bool { return true }, Fail: func(error) {}}
	connect := func(spoil func(*EndpointOps), up Upcalls) error {
		ops, err := Open(minimal(func(*IfaceOps, *IfaceAttr) {}, spoil), Params{})
		require.NoError(t, err)
		_, err = ops.Connect(nil, up)
		return err
	}
	require.NoError(t, connect(func(*EndpointOps) {}, up))
	require.ErrorContains(t, connect(func(*EndpointOps) {}, Upcalls{}), "Upcalls")
	for want, spoil := range map[string]func(*EndpointOps){
		"EndpointOps.AMShort": func(o *EndpointOps) { o.AMShort = nil },
		"EndpointOps.Close":   func(o *EndpointOps) { o.Close = nil },
		"EndBatch":            func(o *EndpointOps) { o.BeginBatch = func() {} },
		"Put.Short":           func(o *EndpointOps) { o.PutShort = func([]byte, Target) error { return nil } },
		"Flush and Fence":     func(o *EndpointOps) { o.AtomicPost = func(atomics.Instruction, Target) error { return nil } },
		"Detach":              func(o *EndpointOps) { o.Attach = func(Key, *Remote, *Completion) error { return nil } },
		"TagFetch":            func(o *EndpointOps) { o.TagRequest = func(uint64, []byte) error { return nil } },
		"Disconnect":          func(o *EndpointOps) { o.Notify = func() error { return nil } },
		"PendingPurge":        func(o *EndpointOps) { o.PendingAdd = func(*Pending) error { return nil } },
		"AM.Bcopy":            func(o *EndpointOps) { o.AMBcopy = func(am.ID, uint64, func([]byte) int) error { return nil } },
	} {
		require.ErrorContains(t, connect(spoil, up), want)
	}
}

func TestCompletionFiresOnceWithTheFirstError(t *testing.T) {
	var got []error
	c := &Completion{Count: 3, Func: func(err error) { got = append(got, err) }}
	first := errors.New("first")
	c.Done(nil)
	c.Done(first)
	require.Empty(t, got)
	c.Done(errors.New("second"))
	require.Equal(t, []error{first}, got)
	require.NotPanics(t, func() { (*Completion)(nil).Done(first) })
}

func TestPendingQueue(t *testing.T) {
	var q PendingQueue
	var tried []string
	room := 0
	entry := func(name string, then func()) *Pending {
		return &Pending{Retry: func() bool {
			require.False(t, q.Blocks(), "a retry must be able to send")
			tried = append(tried, name)
			if room == 0 {
				return false
			}
			room--
			then()
			return true
		}}
	}
	q.Add(entry("a", func() {}))
	q.Add(entry("b", func() { q.Add(entry("c", func() {})) }))
	require.True(t, q.Blocks())

	room = 1
	require.Equal(t, 1, q.Dispatch())
	room = 5
	require.Equal(t, 1, q.Dispatch(), "what a retry adds waits for the next turn")
	require.Equal(t, []string{"a", "b", "b"}, tried)

	purged := 0
	q.Purge(func(*Pending) { purged++ })
	require.Equal(t, 1, purged)

	q.Add(&Pending{Retry: func() bool { q.Purge(nil); return false }})
	require.Zero(t, q.Dispatch())
	require.True(t, q.Empty(), "an entry that purges its own queue is not put back")
}
