package ucp

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
)

// Both ends are in one goroutine, so these time the code alone: no cache line
// crosses between cores, and nobody waits.

func loop(b *testing.B) (context.Context, *Endpoint, *Endpoint) {
	w, err := NewWorker(Config{Allow: "shm"})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, w.Close()) })
	l, err := w.ListenByTicket()
	require.NoError(b, err)
	from, err := w.Dial(b.Context(), l.Ticket())
	require.NoError(b, err)
	to, err := l.Accept(b.Context())
	require.NoError(b, err)
	b.ReportAllocs()
	return b.Context(), from, to
}

func BenchmarkSendRecv(b *testing.B) {
	ctx, from, to := loop(b)
	buf := make([]byte, 8)
	for b.Loop() {
		if err := from.Send(ctx, 0, buf); err != nil {
			b.Fatal(err)
		}
		if _, err := to.Recv(ctx, Match{}, buf); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkWindow(b *testing.B) {
	ctx, from, to := loop(b)
	buf := make([]byte, 8)
	var window [32]Request
	for n := 0; b.Loop(); n++ {
		r := &window[n%len(window)]
		if _, err := r.Wait(ctx); err != nil {
			b.Fatal(err)
		}
		*r = to.StartRecv(Match{}, buf)
		from.StartSend(0, buf)
	}
}
