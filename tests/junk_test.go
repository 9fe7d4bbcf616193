package tests

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/leaktest"
)

func junk() map[string][]byte {
	return map[string][]byte{
		"HTTP":        []byte("GET / HTTP/1.1\r\nHost: localhost\r\nUser-Agent: probe\r\nAccept: */*\r\n\r\n"),
		"TLS hello":   append([]byte{0x16, 3, 1, 2, 0, 1, 0, 1, 0xfc, 3, 3}, payload(0, 506)...),
		"zeros":       make([]byte, 4096),
		"huge length": bytes.Repeat([]byte{0xff}, 4096),
		"noise":       payload(1, 4096),
	}
}

// requireHangUp reads c until the other side closes or resets it.
func requireHangUp(t *testing.T, c net.Conn) {
	t.Helper()
	require.NoError(t, c.SetReadDeadline(time.Now().Add(watchdog)))
	_, err := io.Copy(io.Discard, c)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded, "the connection was kept open")
}

func TestJunkOnTheListeningPort(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		for name, b := range junk() {
			c := plainDial(t, p.l.Addr())
			require.NoError(t, errOf(c.Write(b)), name)
			requireHangUp(t, c)
		}
		require.NoError(t, plainDial(t, p.l.Addr()).Close())
		p.requireUsable()
		p.another().requireUsable()
	})
}

func TestSilentConnectionsDoNotKeepClientsOut(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		p.requireUsable()
		before := liveHeap()
		silent := make([]net.Conn, 200)
		for i := range silent {
			silent[i] = plainDial(t, p.l.Addr())
		}
		q := p.another()
		require.Less(t, liveHeap()-before, 8<<20)
		q.requireUsable()

		// Had the client only outwaited them, they would all be gone by now.
		last := silent[len(silent)-1]
		require.NoError(t, last.SetReadDeadline(time.Now().Add(grace)))
		require.ErrorIs(t, errOf(io.Copy(io.Discard, last)), os.ErrDeadlineExceeded)

		require.NoError(t, p.wb.Close())
		for _, c := range silent {
			requireHangUp(t, c)
		}
	})
}

func TestDamagedHandshakes(t *testing.T) {
	leaktest.Check(t)
	p := connect(t, "tcp")
	_, r := p.relayed()
	genuine := r.recording()
	require.NotEmpty(t, genuine)

	// Some damage leaves a valid handshake, which must not fill the backlog.
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	accepting := async(func() error {
		for {
			e, err := p.l.Accept(ctx)
			if err != nil {
				return err
			}
			_ = e.Close()
		}
	})
	for i := range genuine {
		flipped := bytes.Clone(genuine)
		flipped[i] ^= 0xff
		for _, b := range [][]byte{genuine[:i], flipped} {
			c := plainDial(t, p.l.Addr())
			require.NoError(t, errOf(c.Write(b)))
			_ = c.CloseWrite() // fails if the listener has already reset it
			requireHangUp(t, c)
			require.NoError(t, c.Close())
		}
	}
	cancel()
	require.ErrorIs(t, await(t, accepting), context.Canceled)
	p.requireUsable()
	dial(t, p.wa, p.l.Addr().String())
}

func TestDialReachesSomethingElse(t *testing.T) {
	answers := junk()
	answers["hang-up"] = nil
	for name, answer := range answers {
		run(t, name, func(t *testing.T) {
			stranger, w, ctx := plainListener(t), newWorker(t, ""), bounded(t)
			dialed := async(func() error { return errOf(w.Dial(ctx, stranger.Addr().String())) })
			c, err := stranger.Accept()
			require.NoError(t, err)
			defer c.Close()
			if answer == nil {
				require.NoError(t, c.Close())
			} else {
				require.NoError(t, errOf(c.Write(answer)))
			}
			requireOpError(t, await(t, dialed), nil)
			require.NoError(t, ctx.Err())
		})
	}
}

func TestDialReachesSomethingSilent(t *testing.T) {
	for name, want := range map[string]error{"cancel": context.Canceled, "close": net.ErrClosed} {
		run(t, name, func(t *testing.T) {
			stranger, w := plainListener(t), newWorker(t, "")
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			dialed := async(func() error { return errOf(w.Dial(ctx, stranger.Addr().String())) })
			c, err := stranger.Accept()
			require.NoError(t, err)
			defer c.Close()
			if name == "cancel" {
				cancel()
			} else {
				require.NoError(t, w.Close())
			}
			requireOpError(t, await(t, dialed), nil, want)
			requireHangUp(t, c)
		})
	}
}
