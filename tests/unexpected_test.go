package tests

import (
	"context"
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/ucp"
)

func liveHeap() int {
	noise() // or its first use would count as growth
	runtime.GC()
	runtime.GC() // empties the sync.Pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// heapSlack allows for what a connection allocates on first use, at both ends.
const heapSlack = 512 << 10

// sendUntilStalled sends messages 0, 1, ... with tag 1 until one has to wait, which
// it cancels, and returns how many were sent. It fails beyond limit messages.
func sendUntilStalled(t *testing.T, e *ucp.Endpoint, size, limit int) int {
	t.Helper()
	for n := range limit + 1 {
		s := e.StartSend(1, payload(n, size))
		ctx, cancel := t.Context(), func() {}
		if !s.Ready() {
			ctx, cancel = context.WithTimeout(ctx, 3*grace)
		}
		_, err := s.Wait(ctx)
		cancel()
		if err != nil {
			requireOpError(t, err, e, context.DeadlineExceeded)
			return n
		}
	}
	t.Fatalf("more than %d unreceived sends of %d bytes finished", limit, size)
	return 0
}

func TestUnexpectedMemoryStaysInBound(t *testing.T) {
	const defaultBudget = 8 << 20
	for _, c := range []struct{ budget, size int }{
		{2 << 20, 0}, {2 << 20, 65}, {2 << 20, 1025}, {2 << 20, 33_000}, {0, 4096},
	} {
		t.Run(fmt.Sprintf("budget %d size %d", c.budget, c.size), func(t *testing.T) {
			bound := c.budget
			if bound == 0 {
				bound = defaultBudget
			}
			eachPair(t, func(t *testing.T, p *pair) {
				p.requireUsable()
				before := liveHeap()
				n := sendUntilStalled(t, p.a, c.size, bound/max(c.size, 16))
				require.NoError(t, p.a.Flush(p.ctx))
				require.LessOrEqual(t, liveHeap()-before, bound+heapSlack, "after %d messages", n)
				for i := range n {
					p.expect(1, payload(i, c.size))
				}
			}, budget(c.budget), rendezvous)
		})
	}
}

func TestMostOfTheBudgetIsUsable(t *testing.T) {
	eachPair(t, func(_ *testing.T, p *pair) {
		const size, count = 4096, 1000 // half of the default
		// Each round can finish only if the last one's share came back.
		for range 3 {
			for i := range count {
				p.send(1, payload(i, size))
			}
			for i := range count {
				p.expect(1, payload(i, size))
			}
		}
	})
}

func TestSendersWaitAtTheBound(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		r := p.post(p.b, only(2), overfillSize)
		sends := p.overfill(1)
		later := p.a.StartSend(2, payload(2, overfillSize))
		requireStalled(t, later)
		require.False(t, r.Ready(), "a later message waits even if its receive is posted")
		requireOpError(t, p.a.Send(within(t, grace), 3, nil), p.a, context.DeadlineExceeded)

		p.another().requireUsable()
		p.reversed().transfer(1, payload(0, large))

		p.drain(1, sends)
		r.yields(2, payload(2, overfillSize))
		p.finish(later)
		p.requireDrained()
	}, budget(tight))
}

func TestClaimedMessagesCountTowardsTheBound(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		sends := p.overfill(1)
		claims := []*ucp.Message{p.probe(p.b, only(1))}
		for range sends {
			m, err := p.b.Probe(within(t, grace), only(1))
			if err != nil {
				require.ErrorIs(t, err, context.DeadlineExceeded)
				break
			}
			claims = append(claims, m)
		}
		require.LessOrEqual(t, len(claims), tight/overfillSize)
		for i, m := range claims {
			p.place(m, 1, payload(i, overfillSize))
		}
		for i := len(claims); i < len(sends); i++ {
			p.expect(1, payload(i, overfillSize))
		}
	}, budget(tight))
}

func TestTransferCancelAndCloseDoNotWaitAtTheBound(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		kept, dropped := p.a.StartSend(2, payload(2, large)), p.a.StartSend(3, payload(3, large))
		claim := p.probe(p.b, only(3))
		sends := p.overfill(1)
		requireStalled(t, sends[len(sends)-1])

		require.ErrorIs(t, errOf(dropped.Wait(cancelled())), context.Canceled)
		require.ErrorIs(t, errOf(claim.Recv(p.ctx, make([]byte, large))), ucp.ErrAborted)
		p.expect(2, payload(2, large))
		p.finish(kept)

		require.NoError(t, p.a.Close())
		await(t, p.b.Done())
		for i, s := range sends {
			if _, err := s.Wait(p.ctx); err != nil {
				break
			}
			p.expect(1, payload(i, overfillSize))
		}
		p.requireEOF()
	}, budget(tight))
}

// Whatever becomes of a message, its share of the budget must come back.
func TestBudgetIsReturned(t *testing.T) {
	fates := map[string]func(p *pair, s ucp.Request){
		"received": func(p *pair, s ucp.Request) {
			require.NoError(p.t, errOf(p.b.Recv(p.ctx, only(1), make([]byte, 5000))))
			p.finish(s)
		},
		"truncated": func(p *pair, s ucp.Request) {
			require.ErrorIs(p.t, errOf(p.b.Recv(p.ctx, only(1), nil)), ucp.ErrTruncated)
			p.finish(s)
		},
		"discarded": func(p *pair, s ucp.Request) {
			p.probe(p.b, only(1)).Discard()
			p.finish(s)
		},
		"cancelled when claimed": func(p *pair, s ucp.Request) {
			m := p.probe(p.b, only(1))
			_, _ = s.Wait(cancelled()) // an eager one has finished
			m.Discard()
		},
	}
	for name, fate := range fates {
		t.Run(name, func(t *testing.T) {
			eachPair(t, func(_ *testing.T, p *pair) {
				for i := range 40 {
					fate(p, p.a.StartSend(1, payload(i, []int{1, small, 5000}[i%3])))
				}
				p.requireDrained()
			}, budget(1024))
		})
	}
}

func TestCancelledSendsDoNotPileUp(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		p.requireUsable()
		before, ended := liveHeap(), cancelled()
		for i := range 20_000 {
			require.ErrorIs(t, errOf(p.a.StartSend(1, payload(0, large)).Wait(ended)), context.Canceled)
			if i%500 == 0 {
				p.settle()
			}
		}
		p.settle()
		require.LessOrEqual(t, liveHeap()-before, tight+heapSlack)
	}, budget(tight))
}
