package tests

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/ucp"
)

// eachClaim runs f on a message with tag 1 that has been sent and probed, for
// eager and rendezvous sizes.
func eachClaim(t *testing.T, f func(t *testing.T, p *pair, m *ucp.Message, s ucp.Request, want []byte)) {
	for name, size := range map[string]int{"empty": 0, "small": small, "long eager": large - 1, "rendezvous": large} {
		t.Run(name, func(t *testing.T) {
			eachPair(t, func(t *testing.T, p *pair) {
				s := p.a.StartSend(1, payload(0, size))
				f(t, p, p.probe(p.b, only(1)), s, payload(0, size))
			}, rendezvous)
		})
	}
}

func (p *pair) place(m *ucp.Message, tag ucp.Tag, want []byte) {
	p.t.Helper()
	buf := make([]byte, m.Info().Size)
	info, err := m.Recv(p.ctx, buf)
	require.NoError(p.t, err)
	p.requireWhole(info, tag, buf, want)
}

func TestProbeClaims(t *testing.T) {
	eachClaim(t, func(t *testing.T, p *pair, m *ucp.Message, s ucp.Request, want []byte) {
		requireEndpoint(t, p.b, m.Info().From)
		require.Equal(t, ucp.Tag(1), m.Info().Tag)
		require.Equal(t, len(want), m.Info().Size)
		p.transfer(1, payload(1, small+1)) // passes the claimed one
		p.place(m, 1, want)
		p.finish(s)
	})
}

func TestDiscard(t *testing.T) {
	eachClaim(t, func(t *testing.T, p *pair, m *ucp.Message, s ucp.Request, want []byte) {
		m.Discard()
		p.finish(s)
		m.Discard()
		require.Error(t, errOf(m.Recv(p.ctx, make([]byte, len(want)))))
		p.requireDrained()
	})
}

func TestSpentMessageLeavesOthersAlone(t *testing.T) {
	eachClaim(t, func(t *testing.T, p *pair, m *ucp.Message, s ucp.Request, want []byte) {
		p.place(m, 1, want)
		p.finish(s)

		// The next message may reuse whatever the first was kept in.
		s = p.a.StartSend(1, payload(1, len(want)))
		next := p.probe(p.b, only(1))
		m.Discard()
		require.Error(t, errOf(m.Recv(p.ctx, make([]byte, len(want)))))
		p.place(next, 1, payload(1, len(want)))
		p.finish(s)
	})
}

func TestMessageRecvStartsNothingAfterContextEnded(t *testing.T) {
	eachClaim(t, func(t *testing.T, p *pair, m *ucp.Message, s ucp.Request, want []byte) {
		buf := make([]byte, len(want))
		requireOpError(t, errOf(m.Recv(cancelled(), buf)), p.b, context.Canceled)
		p.place(m, 1, want)
		p.finish(s)
		requireUntouched(t, buf)
	})
}

func TestCloseClosesMessages(t *testing.T) {
	eachClaim(t, func(t *testing.T, p *pair, m *ucp.Message, _ ucp.Request, want []byte) {
		require.NoError(t, p.b.Close())
		requireOpError(t, errOf(m.Recv(p.ctx, make([]byte, len(want)))), p.b, net.ErrClosed)
		m.Discard()
	})
}

func TestClaimedMessagesArePlacedInAnyOrder(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		sizes := []int{large, small, 0, large + 1, 70_000, small}
		var sends []ucp.Request
		var claims []*ucp.Message
		for i, size := range sizes {
			sends = append(sends, p.a.StartSend(ucp.Tag(i), payload(i, size)))
		}
		for i := range sizes {
			claims = append(claims, p.probe(p.receivers()[i%2], ucp.Any()))
		}
		for _, i := range seeded(t).Perm(len(sizes)) {
			p.place(claims[i], ucp.Tag(i), payload(i, sizes[i]))
		}
		p.finish(sends...)
	}, rendezvous)
}

func TestProbeWaitsItsTurnAmongReceives(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		for _, on := range p.receivers() {
			var m *ucp.Message
			older := p.post(p.b, only(1), small)
			probed := blocked(t, func() (err error) {
				m, err = on.Probe(p.ctx, only(1))
				return err
			})
			newer := p.post(p.b, only(1), small)
			for i := range 3 {
				p.send(1, payload(i, small))
			}
			older.yields(1, payload(0, small))
			require.NoError(t, await(t, probed))
			p.place(m, 1, payload(1, small))
			newer.yields(1, payload(2, small))
		}
	})
}
