package tcp_test

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/transports/tcp"
	"github.com/weft/weft/ucp"
	"github.com/weft/weft/uct"
	"github.com/weft/weft/uct/ucttest"
)

func TestPumpedConforms(t *testing.T) {
	testenv.Slow(t)
	testenv.Short(t)
	ucttest.Run(t, tcp.Pumped())
}

func TestPumpedAndNativePeersUnderstandEachOther(t *testing.T) {
	leaktest.Check(t)
	pattern := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(pattern)
	sizes := []int{0, 8, 8 << 10, 8<<10 + 1, 300_000, len(pattern), 1}
	for _, sides := range [][2]uct.Transport{{tcp.Pumped(), tcp.Transport()}, {tcp.Transport(), tcp.Pumped()}, {tcp.Pumped(), tcp.Pumped()}} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var workers [2]*ucp.Worker
		for k, transport := range sides {
			var err error
			workers[k], err = ucp.NewWorker(ucp.Config{Transports: []uct.Transport{transport}, Allow: "tcp"})
			require.NoError(t, err)
			defer workers[k].Close()
		}
		l, err := workers[0].Listen("127.0.0.1:0")
		require.NoError(t, err)
		from, err := workers[1].Dial(ctx, l.Addr().String())
		require.NoError(t, err)
		to, err := l.Accept(ctx)
		require.NoError(t, err)

		for _, size := range sizes {
			from.StartSend(0, pattern[:size])
		}
		for _, size := range sizes {
			buf := make([]byte, len(pattern))
			info, err := to.Recv(ctx, ucp.Any(), buf)
			require.NoError(t, err)
			require.True(t, bytes.Equal(pattern[:size], buf[:info.N]), "%d bytes", size)
		}
		require.NoError(t, from.Shutdown(ctx))
		_, err = to.Recv(ctx, ucp.Any(), nil)
		require.Equal(t, io.EOF, err)
	}
}
