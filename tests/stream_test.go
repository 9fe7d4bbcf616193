package tests

import (
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/ucp"
)

func TestJunkInAnEstablishedStreamLosesOnlyThatPeer(t *testing.T) {
	for name, b := range junk() {
		run(t, name, func(t *testing.T) {
			healthy := connect(t, "tcp")
			p, r := healthy.relayed()
			p.send(1, payload(1, small))
			p.settle()
			pending := p.b.StartRecv(only(2), nil)
			require.NoError(t, errOf(r.Write(b)))

			requireOpError(t, errOf(pending.Wait(p.ctx)), p.b, ucp.ErrPeerLost)
			p.expect(1, payload(1, small))
			healthy.requireUsable()
		})
	}
}

// recordLastWords has a send two messages and close, and returns the bytes that
// this makes, of which b has seen none.
func recordLastWords(p *pair, r *relay) []byte {
	p.t.Helper()
	p.settle()
	r.hold()
	p.send(1, payload(1, 10))
	p.send(2, payload(2, 20))
	require.NoError(p.t, p.a.Close())
	require.NoError(p.t, await(p.t, r.toDialer).CloseWrite()) // or it would wait for an answer
	await(p.t, r.dialerDone)
	return r.recording()
}

func TestStreamCutAtEveryByte(t *testing.T) {
	leaktest.Check(t)
	healthy := connect(t, "tcp")
	for cut, whole := 0, false; !whole; cut++ {
		p, r := healthy.relayed()
		words := recordLastWords(p, r)
		whole = cut >= len(words)
		require.NoError(t, errOf(r.toAcceptor.Write(words[:min(cut, len(words))])))
		require.NoError(t, r.toAcceptor.CloseWrite())

		var err error
		received := 0
		for buf := make([]byte, small); ; received++ {
			var info ucp.Info
			if info, err = p.b.Recv(p.ctx, ucp.Any(), buf); err != nil {
				break
			}
			p.requireWhole(info, ucp.Tag(received+1), buf, payload(received+1, 10*(received+1)))
		}
		if whole || errors.Is(err, io.EOF) {
			requireBareEOF(t, err)
			require.Equal(t, 2, received, "io.EOF although a completed send is missing")
		} else {
			requireOpError(t, err, p.b, ucp.ErrPeerLost)
		}
		require.NoError(t, p.b.Close())
	}
	healthy.requireUsable()
}

func TestStreamDamagedAtEveryByte(t *testing.T) {
	leaktest.Check(t)
	healthy := connect(t, "tcp")
	before := liveHeap()
	for at, last := 0, false; !last; at++ {
		p, r := healthy.relayed()
		words := recordLastWords(p, r)
		last = at >= len(words)-1
		words[min(at, len(words)-1)] ^= 0xff
		require.NoError(t, errOf(r.toAcceptor.Write(words)))
		require.NoError(t, r.toAcceptor.CloseWrite())

		// What arrives is anybody's guess, but it must end, and within the budget.
		await(t, p.b.Done())
		require.Less(t, liveHeap()-before, 16<<20, "byte %d", at)
		require.NoError(t, p.b.Close())
	}
	healthy.requireUsable()
}
