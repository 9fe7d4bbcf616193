package tests

import (
	"bytes"
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/ucp"
)

func TestFlushMeansArrived(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		sizes := []int{0, small, large - 1, 4096, large - 1, small}
		var sends []ucp.Request
		for i, size := range sizes {
			sends = append(sends, p.a.StartSend(1, payload(i, size)))
		}
		require.NoError(t, p.a.Flush(p.ctx))
		for _, s := range sends {
			require.NoError(t, errOf(s.Wait(cancelled())))
		}
		for i, size := range sizes {
			r := p.post(p.b, only(1), size)
			require.True(t, r.Ready(), "message %d had not arrived", i)
			r.yields(1, payload(i, size))
		}
	}, rendezvous)
}

func TestFlushFreesBuffersOfUnwaitedSends(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		for _, size := range []int{small, large - 1, 8 * large} {
			buf := bytes.Clone(payload(1, size))
			r := p.post(p.b, only(1), size)
			p.a.StartSend(1, buf)
			require.NoError(t, p.a.Flush(p.ctx))
			clear(buf)
			r.yields(1, payload(1, size))
		}
	}, rendezvous)
}

func TestFlushWaitsForEarlierSendsOnly(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		p.a.StartRecv(only(9), nil)
		p.another().a.StartSend(1, payload(0, large))
		require.NoError(t, p.a.Flush(p.ctx))

		earlier := p.a.StartSend(1, payload(1, large))
		flushed := blocked(t, func() error { return p.a.Flush(p.ctx) })
		later := p.a.StartSend(2, payload(2, large))
		p.transfer(3, payload(3, large))
		p.settle()
		require.Empty(t, flushed, "a later send was taken for the earlier one")

		p.expect(1, payload(1, large))
		require.NoError(t, await(t, flushed))
		require.True(t, earlier.Ready())
		require.False(t, later.Ready())
	}, rendezvous)
}

func TestFlushWaitsForSendsHeldAtTheBound(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		sends := p.overfill(1)
		requireOpError(t, p.a.Flush(within(t, grace)), p.a, context.DeadlineExceeded)
		flushed := blocked(t, func() error { return p.a.Flush(p.ctx) })
		p.drain(1, sends)
		require.NoError(t, await(t, flushed))
	}, budget(tight))
}

func TestCancelledFlushCancelsNothing(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		s := p.a.StartSend(1, payload(1, large))
		requireOpError(t, p.a.Flush(within(t, grace)), p.a, context.DeadlineExceeded)
		p.expect(1, payload(1, large))
		p.finish(s)
		require.NoError(t, p.a.Flush(p.ctx))
	}, rendezvous)
}

func TestFlushDoesNotReportAFailedSend(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		s := p.a.StartSend(1, payload(1, large))
		flushed := blocked(t, func() error { return p.a.Flush(p.ctx) })
		require.ErrorIs(t, errOf(s.Wait(cancelled())), context.Canceled)
		require.NoError(t, await(t, flushed))
	}, rendezvous)
}
