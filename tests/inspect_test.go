package tests

import (
	"fmt"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/ucp"
)

// told returns what waits, without the ages.
func told(waiting []ucp.Waiting) (lines []string) {
	for _, w := range waiting {
		line := fmt.Sprintf("%s of %d on %s", w.Op, w.Size, w.On)
		if w.Match != nil {
			line += fmt.Sprintf(" %v", *w.Match)
		}
		lines = append(lines, line)
	}
	return lines
}

func requireWaiting(t *testing.T, of func() []ucp.Waiting, want ...string) {
	t.Helper()
	for deadline := time.Now().Add(watchdog); !slices.Equal(told(of()), want) && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	require.Equal(t, want, told(of()))
}

func atEndpoint(w *ucp.Worker) func() []ucp.Waiting {
	return func() []ucp.Waiting { return w.Inspect().Endpoints[0].Waiting }
}

func TestInspectShowsBothSidesOfAWrongTag(t *testing.T) {
	over(t, remoteTransports(), func(t *testing.T, transport string) {
		p := connect(t, transport, rendezvous)
		p.b.StartRecv(ucp.Match{Tag: 4, Ignore: 1}, make([]byte, small))
		send := p.a.StartSend(6, payload(1, large))
		flush := async(func() error { return p.a.Flush(p.ctx) })
		requireWaiting(t, atEndpoint(p.wa), fmt.Sprintf("send of %d on a receive at the peer {6 0}", large), "flush of 0 on earlier operations")
		requireWaiting(t, atEndpoint(p.wb), "recv of 100 on a message that matches {4 1}", fmt.Sprintf("message of %d on a receive that matches {6 0}", large))

		p.expect(6, payload(1, large))
		p.finish(send)
		require.NoError(t, await(t, flush))
		requireWaiting(t, atEndpoint(p.wa))
		e := p.wa.Inspect().Endpoints[0]
		require.Equal(t, p.a.Plan().String(), e.Plan.String())
		require.Equal(t, p.a.Stats(), e.Stats)
		require.Equal(t, p.wb.Inspect().ID, e.Peer.ID)
	})
}

func TestInspectListsTheOldestOfAStallAndCountsTheRest(t *testing.T) {
	over(t, remoteTransports(), func(t *testing.T, transport string) {
		p := connect(t, transport, budget(tight))
		sends := p.overfill(1)
		count := func(w *ucp.Worker) int {
			waiting := atEndpoint(w)()
			if len(waiting) == 0 {
				return 0
			}
			return len(waiting) + waiting[len(waiting)-1].More
		}
		eventually(t, func() bool { return p.a.Stats().Stalled == 1 && count(p.wa)+count(p.wb) == len(sends) })
		waiting := atEndpoint(p.wa)()
		require.Len(t, waiting, 32)
		require.Equal(t, "the peer's budget: it does not receive", waiting[0].On)
		p.drain(1, sends)
	})
}

func TestInspectDatesOperationsThatBeganBeforeIt(t *testing.T) {
	over(t, remoteTransports(), func(t *testing.T, transport string) {
		p := connect(t, transport)
		wait := func(tag ucp.Tag) (before, after time.Time) {
			before = time.Now()
			blocked(t, func() error { return errOf(p.b.Recv(p.ctx, only(tag), nil)) })
			// Whatever that sleep was, the worker looks at the clock before its next.
			sleeps := p.wb.Stats().Sleeps
			require.NoError(t, p.a.SendAM(p.ctx, 1, nil, nil))
			eventually(t, func() bool { return p.wb.Stats().Sleeps > sleeps })
			return before, time.Now()
		}
		before, after := wait(1)
		time.Sleep(grace)
		secondBefore, _ := wait(2)
		least := time.Since(after)
		waiting := atEndpoint(p.wb)()
		require.Len(t, waiting, 2)
		require.GreaterOrEqual(t, waiting[0].Age, least)
		require.LessOrEqual(t, waiting[0].Age, time.Since(before)+time.Millisecond)
		require.LessOrEqual(t, waiting[1].Age, time.Since(secondBefore)+time.Millisecond)
	})
}

func TestInspectShowsScopesBacklogsAndCallsWithNoEndpoint(t *testing.T) {
	run(t, "tcp", func(t *testing.T) {
		ctx, w := bounded(t), newWorker(t, "tcp")
		silent, err := net.Listen("tcp", anyPort)
		require.NoError(t, err)
		defer silent.Close()
		scope := w.Scope()
		l, unserved := listen(t, scope), listen(t, w)
		dial(t, newWorker(t, "tcp"), unserved.Addr().String())

		scope.StartRecv(ucp.Any(), nil)
		blocked(t, func() error { return errOf(l.Accept(ctx)) })
		blocked(t, func() error { return errOf(scope.Dial(ctx, silent.Addr().String())) })
		blocked(t, func() error { return errOf(scope.WaitNotices(ctx, make([]ucp.Notice, 1))) })
		blocked(t, func() error { return errOf(scope.NewQueue().Wait(ctx, make([]ucp.Completion, 1))) })
		requireWaiting(t, func() []ucp.Waiting { return w.Inspect().Scopes[0].Waiting },
			"recv of 0 on a message that matches {0 18446744073709551615}", "accept of 0 on a dialer at "+l.Addr().String(),
			"dial of 0 on the listener's answer over tcp", "wait of 0 on a notice", "wait of 0 on a completion in its queue")

		s := w.Inspect()
		require.Empty(t, s.Waiting)
		require.Equal(t, []net.Addr{unserved.Addr()}, s.Listeners)
		require.Len(t, s.Endpoints, 1)
		require.False(t, s.Endpoints[0].Accepted)
	})
}
