//go:build linux

package transport_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/examples/transport"
	"github.com/weft/weft/ucp"
	"github.com/weft/weft/uct"
)

const (
	// ticketVariable makes this binary the peer that dials the ticket and echoes.
	ticketVariable = "ECHO_TICKET"

	patience = time.Minute
	largest  = 8<<20 + 1

	echoed, ignored ucp.Tag = 1, 2
)

func TestMain(m *testing.M) {
	if ticket := os.Getenv(ticketVariable); ticket == "" {
		m.Run()
	} else if err := echo(ticket); !errors.Is(err, io.EOF) {
		fmt.Fprintln(os.Stderr, "echo:", err)
		os.Exit(1)
	}
}

// newWorker turns PeerTimeout off, so that only the transport can report a death.
func newWorker() (*ucp.Worker, error) {
	return ucp.NewWorker(ucp.Config{Transports: []uct.Transport{transport.Transport()}, PeerTimeout: -1})
}

// echo returns io.EOF when its peer has closed.
func echo(ticket string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	worker, err := newWorker()
	if err != nil {
		return err
	}
	defer worker.Close()
	peer, err := worker.Dial(ctx, ticket)
	for buf := make([]byte, largest); err == nil; {
		var info ucp.Info
		if info, err = peer.Recv(ctx, ucp.Match{Tag: echoed}, buf); err == nil {
			err = peer.Send(ctx, echoed, buf[:info.N])
		}
	}
	return errors.Join(err, worker.Shutdown(ctx))
}

func startEcho(t *testing.T) (context.Context, *ucp.Endpoint, *exec.Cmd) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	worker, err := newWorker()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, worker.Close()) })
	listener, err := worker.ListenByTicket()
	require.NoError(t, err)

	child := exec.CommandContext(ctx, must(os.Executable()))
	child.Env, child.Stderr = append(os.Environ(), ticketVariable+"="+listener.Ticket()), os.Stderr
	require.NoError(t, child.Start())
	t.Cleanup(func() { _ = child.Wait() }) // the test's context has ended, and killed it

	peer, err := listener.Accept(ctx)
	require.NoError(t, err)
	return ctx, peer, child
}

func TestCarriesUCPBetweenProcesses(t *testing.T) {
	ctx, peer, child := startEcho(t)
	for _, route := range peer.Plan().Routes {
		assert.Equal(t, []string{"unix"}, route.Transports)
	}
	sizes := []int{0}
	for size := 2; size < largest; size *= 2 {
		sizes = append(sizes, size-1, size, size+1)
	}
	sent, got := make([]byte, largest), make([]byte, largest)
	for _, size := range sizes {
		rand.Read(sent[:size])
		require.NoError(t, peer.Send(ctx, echoed, sent[:size]))
		info, err := peer.Recv(ctx, ucp.Match{Tag: echoed}, got)
		require.NoError(t, err)
		require.True(t, bytes.Equal(sent[:size], got[:info.N]), "the echo of %d bytes differs", size)
	}
	require.NoError(t, peer.Shutdown(ctx))
	assert.NoError(t, child.Wait())
}

func TestKilledPeerIsLost(t *testing.T) {
	ctx, peer, child := startEcho(t)
	recv := peer.StartRecv(ucp.Match{Tag: ignored}, nil)
	send := peer.StartSend(ignored, make([]byte, largest)) // waits for a receive that never comes
	require.NoError(t, child.Process.Kill())

	_, err := recv.Wait(ctx)
	require.ErrorIs(t, err, ucp.ErrPeerLost)
	_, err = send.Wait(ctx)
	require.ErrorIs(t, err, ucp.ErrPeerLost)
	assert.ErrorIs(t, peer.Send(ctx, echoed, nil), ucp.ErrPeerLost)
}
