package perf

import (
	"context"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/fuzztest"
	"github.com/weft/weft/transports/self"
	"github.com/weft/weft/ucp"
	"github.com/weft/weft/uct"
)

// pairInMemory returns both ends of a connection, and a watchdog.
func pairInMemory(t *testing.T) (ctx context.Context, client, server *ucp.Endpoint) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	w, err := ucp.NewWorker(ucp.Config{Transports: []uct.Transport{self.Transport()}, Allow: "self"})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, w.Close()) })
	l, err := w.ListenByTicket()
	require.NoError(t, err)
	client, err = w.Dial(ctx, l.Ticket())
	require.NoError(t, err)
	server, err = l.Accept(ctx)
	require.NoError(t, err)
	return ctx, client, server
}

func decodes[T control](ctx context.Context, t *testing.T, from, to *ucp.Endpoint, b []byte) {
	from.StartSend(tagControl, b)
	msg, err := recvControl[T](ctx, to)
	if len(b) != binary.Size(msg) {
		require.Error(t, err)
		fuzztest.Printable(t, err)
		return
	}
	require.NoError(t, err)
	require.NoError(t, sendControl(ctx, to, msg))
	again := make([]byte, len(b))
	_, err = from.Recv(ctx, ucp.Any(), again)
	require.NoError(t, err)
	require.Equal(t, b, again)
}

// A control message is taken only at its exact length, and survives a round trip.
func FuzzControl(f *testing.F) {
	for _, size := range []int{0, binary.Size(Order{}), binary.Size(Usage{}), 100} {
		f.Add(slices.Repeat([]byte{0xfe}, size))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		ctx, client, server := pairInMemory(t)
		decodes[Order](ctx, t, client, server, b)
		decodes[Usage](ctx, t, server, client, b)
	})
}

// Whatever a client has sent, the server ends when it leaves, and has taken memory only for a sound order.
func FuzzServer(f *testing.F) {
	const largest = 64 << 10 // of the sound orders that are let through
	orderOf := func(p Pattern, size int64) []byte {
		return binary.LittleEndian.AppendUint64([]byte{0, 9, byte(p)}, uint64(size))
	}
	f.Add(slices.Concat(orderOf(PingPong, 2), []byte{1, 2, 7, 7, 1, 0}, orderOf(PingPong, largest), []byte{1, 1, 7}))
	f.Add(slices.Concat(orderOf(Stream, 1), []byte{1, 1, 7}, slices.Repeat([]byte{1, 0}, Window)))
	f.Add(slices.Concat(orderOf(Put, 1), []byte{1, 0}, orderOf(Get, largest), []byte{1, 0}, orderOf(ActiveStream, 1)))
	for p := SyncPingPong; p <= CompareAndSwap; p++ {
		f.Add(slices.Concat(orderOf(p, 8), []byte{1, 8, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1, 7, 1, 0}))
	}
	f.Add(orderOf(Stream, MaxSize+1))
	f.Add(orderOf(Stream, -1))
	f.Add(orderOf(99, MaxSize))
	f.Fuzz(func(t *testing.T, program []byte) {
		ctx, client, server := pairInMemory(t)
		for s := fuzztest.Script(program[:min(len(program), 4<<10)]); len(s) > 0; {
			tag, b := tagControl+ucp.Tag(s.Byte()%2), s.Field()
			var o Order
			if _, err := binary.Decode(b, binary.LittleEndian, &o); err != nil || o.Size <= largest || o.Check() != nil {
				require.NoError(t, client.Send(ctx, tag, b))
			}
		}
		// The client takes every answer, so that the server gets as far as the program lets it.
		done := make(chan error, 1)
		fuzztest.Bounded(t, (2*largest+parcelBytes)*len(program), func() {
			go func() { done <- answerAll(ctx, server) }()
			for range program {
				quiet, cancel := context.WithTimeout(ctx, 2*time.Millisecond)
				_, _ = client.Recv(quiet, ucp.Any(), nil)
				ended := quiet.Err() != nil
				if cancel(); ended {
					break
				}
			}
			require.NoError(t, client.Close())
			fuzztest.Printable(t, <-done)
		})
		require.NoError(t, ctx.Err(), "the server hung")
	})
}
