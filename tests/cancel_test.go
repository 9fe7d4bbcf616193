package tests

import (
	"bytes"
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/ucp"
)

func TestEndedContextStartsNothing(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		p.send(1, payload(1, small))
		p.settle()
		buf := make([]byte, small)
		for _, ctx := range []context.Context{cancelled(), within(t, -1)} {
			requireOpError(t, p.a.Send(ctx, 2, payload(2, small)), p.a, ctx.Err())
			requireOpError(t, errOf(p.b.Recv(ctx, only(1), buf)), p.b, ctx.Err())
			requireOpError(t, errOf(p.wb.Recv(ctx, only(1), buf)), nil, ctx.Err())
			requireOpError(t, errOf(p.b.Probe(ctx, only(1))), p.b, ctx.Err())
			requireOpError(t, errOf(p.wb.Probe(ctx, only(1))), nil, ctx.Err())
			requireOpError(t, p.a.Flush(ctx), p.a, ctx.Err())
			requireOpError(t, p.a.Shutdown(ctx), p.a, ctx.Err())
			requireOpError(t, p.wa.Shutdown(ctx), nil, ctx.Err())
			requireOpError(t, errOf(p.wa.Dial(ctx, p.l.Addr().String())), nil, ctx.Err())
		}
		p.expect(1, payload(1, small))
		p.requireDrained()
		requireUntouched(t, buf)
		p.another().requireUsable() // it would be crossed with a dial that had started
	})
}

func TestCancelUnmatchedReceive(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		for _, on := range p.receivers() {
			buf := make([]byte, small)
			ctx, cancel := context.WithCancel(p.ctx)
			var info ucp.Info
			received := blocked(t, func() (err error) {
				info, err = on.Recv(ctx, only(1), buf)
				return err
			})
			probed := blocked(t, func() error { return errOf(on.Probe(ctx, only(1))) })
			survivor := p.post(on, only(1), small)
			cancel()
			require.ErrorIs(t, await(t, received), context.Canceled)
			require.ErrorIs(t, await(t, probed), context.Canceled)
			requireEndpoint(t, nil, info.From)

			p.send(1, payload(1, small))
			survivor.yields(1, payload(1, small))
			requireUntouched(t, buf)
		}
	})
}

// requireCancelledOutcome checks what r, the oldest receive for tag 1, makes of a
// cancelled send of want: it is whole, aborted or absent, and comes only once.
func (p *pair) requireCancelledOutcome(r posted, want []byte) (outcome string) {
	p.t.Helper()
	sentinel := p.a.StartSend(1, nil)
	info, err := r.Wait(p.ctx)
	switch {
	case err != nil:
		outcome = "aborted"
		requireOpError(p.t, err, p.b, ucp.ErrAborted)
		requireEndpoint(p.t, p.b, info.From)
		require.Equal(p.t, ucp.Tag(1), info.Tag)
		p.expect(1, nil)
	case info.Size == 0:
		outcome = "absent"
	default:
		outcome = "whole"
		p.requireWhole(info, 1, r.buf, want)
		p.expect(1, nil)
	}
	p.finish(sentinel)
	return outcome
}

func TestCancelAnnouncedSend(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		for _, cancelArrives := range []bool{false, true} {
			buf := bytes.Clone(payload(1, large))
			ctx, cancel := context.WithCancel(p.ctx)
			sent := blocked(t, func() error { return p.a.Send(ctx, 1, buf) })
			p.settle()
			cancel()
			requireOpError(t, await(t, sent), p.a, context.Canceled)
			clear(buf)
			if cancelArrives {
				p.settle()
			}
			p.requireCancelledOutcome(p.post(p.b, only(1), large), payload(1, large))
		}
		p.requireUsable()
	}, rendezvous)
}

func TestCancelClaimedSend(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		for _, cancelArrives := range []bool{false, true} {
			buf := bytes.Clone(payload(1, large))
			s := p.a.StartSend(1, buf)
			m := p.probe(p.b, only(1))
			requireOpError(t, errOf(s.Wait(cancelled())), p.a, context.Canceled)
			clear(buf)
			if cancelArrives {
				p.settle()
			}
			info, err := m.Recv(p.ctx, make([]byte, large))
			requireOpError(t, err, p.b, ucp.ErrAborted)
			requireEndpoint(t, p.b, info.From)
		}
		p.requireDrained()
		p.requireUsable()
	}, rendezvous)
}

func TestCancelSendThatWaitsForBudget(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		for _, size := range []int{small, large} {
			sends := p.overfill(2)
			buf := bytes.Clone(payload(1, size))
			s := p.a.StartSend(1, buf)
			behind := p.a.StartSend(3, payload(3, small))
			requireOpError(t, errOf(s.Wait(cancelled())), p.a, context.Canceled)
			clear(buf)

			p.drain(2, sends)
			p.requireCancelledOutcome(p.post(p.b, only(1), size), payload(1, size))
			p.expect(3, payload(3, small))
			p.finish(behind)
		}
	}, budget(tight))
}
