package tests

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/ucp"
)

func TestZeroRequestIsFinished(t *testing.T) {
	var r ucp.Request
	require.True(t, r.Ready())
	require.True(t, isClosed(r.Done()))
	info, err := r.Wait(cancelled())
	require.NoError(t, err)
	require.Zero(t, info)
}

func TestReadyAndDone(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		r, s := p.post(p.b, only(1), small), p.a.StartSend(2, payload(2, large))
		p.settle()
		requests := []ucp.Request{r.Request, s}
		var done []<-chan struct{}
		for _, request := range requests {
			require.False(t, request.Ready())
			require.False(t, isClosed(request.Done()))
			done = append(done, request.Done())
		}

		p.send(1, payload(1, small))
		p.expect(2, payload(2, large))
		for i, request := range requests {
			await(t, done[i])
			require.True(t, request.Ready())
			require.True(t, isClosed(request.Done()))
			require.NoError(t, errOf(request.Wait(cancelled())), "completion wins")
		}
		require.NoError(t, checkBytes(r.buf, payload(1, small)))
	}, rendezvous)
}

func TestPollingReadyFinishesTransfer(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		r, s := p.post(p.b, only(1), 4*large), p.a.StartSend(1, payload(1, 4*large))
		for !r.Ready() || !s.Ready() {
			require.NoError(t, p.ctx.Err())
		}
		r.yields(1, payload(1, 4*large))
		p.finish(s)
	})
}

func TestFailedRequestIsReady(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		pending := p.a.StartRecv(only(1), nil)
		done := pending.Done()
		require.NoError(t, p.a.Close())
		await(t, done)
		for _, r := range []ucp.Request{pending, p.a.StartSend(1, nil), p.a.StartRecv(only(1), nil)} {
			require.True(t, r.Ready())
			require.True(t, isClosed(r.Done()))
			require.Error(t, errOf(r.Wait(p.ctx)))
		}
	})
}

func TestSecondWaitNeverMeetsAnotherOperation(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		old := p.post(p.b, only(1), small)
		p.send(1, payload(1, small))
		old.yields(1, payload(1, small))
		waitAgain := func(ctx context.Context) {
			require.True(t, old.Ready())
			require.True(t, isClosed(old.Done()))
			if info, err := old.Wait(ctx); err == nil {
				p.requireWhole(info, 1, old.buf, payload(1, small))
			}
		}

		// One of these is likely to live where the old request did.
		var fresh []posted
		for range 20 {
			fresh = append(fresh, p.post(p.b, only(2), 8))
		}
		waitAgain(cancelled()) // must not cancel it
		for i := range fresh {
			p.send(2, payload(i, 8))
		}
		p.settle()
		waitAgain(p.ctx) // must not take its result
		for i, r := range fresh {
			r.yields(2, payload(i, 8))
		}
	})
}

func TestTwoGoroutinesWaitForOneRequest(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		r := p.post(p.b, only(1), small)
		wait := func() error {
			info, err := r.Wait(context.Background())
			if err == nil {
				return checkWhole(info, r.buf, payload(1, small))
			}
			return err
		}
		first, second := blocked(t, wait), async(wait)
		p.send(1, payload(1, small))
		err1, err2 := await(t, first), await(t, second)
		require.True(t, err1 == nil || err2 == nil, "neither got the result: %v; %v", err1, err2)
		p.requireUsable()
	})
}

func TestAbandonedRequestsProceedAndLeakNothing(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		const batch = 500
		buf := make([]byte, batch*8)
		round := func(n int) {
			for i := range batch {
				p.b.StartRecv(only(1), buf[8*i:8*i+8])
				p.a.StartSend(1, payload(n, len(buf))[8*i:8*i+8])
			}
			require.NoError(t, p.a.Flush(p.ctx))
			p.settle()
			require.NoError(t, checkBytes(buf, payload(n, len(buf))))
		}
		round(0)
		before := liveHeap()
		for n := range 60 {
			round(n + 1)
		}
		// 60,000 requests of even 32 bytes would be more.
		require.Less(t, liveHeap()-before, 1<<20)
	})
}
