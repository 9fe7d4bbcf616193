// Package tunnel runs a TLS handshake over messages, for a transport that needs its peer
// authenticated but nothing encrypted.
package tunnel

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/weft/weft/internal/label"
)

// maxBytes bounds what a peer may send in one handshake. Chains of certificates take a few KiB.
const maxBytes = 256 << 10

// Tunnel is one handshake.
type Tunnel struct {
	send   func([]byte)
	ended  <-chan struct{}
	cancel context.CancelFunc
	fed    chan struct{}

	mu    sync.Mutex
	in    []byte
	total int
}

// Start runs the handshake of wrap, which is tls.Client or tls.Server, on a goroutine of
// running. That calls send with bytes for the peer, which send may keep, and then done, once.
func Start(running *sync.WaitGroup, wrap func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config, send func([]byte), done func(*tls.ConnectionState, error)) *Tunnel {
	ctx, cancel := context.WithCancel(context.Background())
	t := &Tunnel{send: send, ended: ctx.Done(), cancel: cancel, fed: make(chan struct{}, 1)}
	running.Go(func() {
		label.Handshake.Take()
		defer cancel()
		tc := wrap(conn{t}, config)
		if err := tc.HandshakeContext(ctx); err != nil {
			done(nil, err)
			return
		}
		done(new(tc.ConnectionState()), nil)
	})
	return t
}

// Feed copies the peer's next bytes.
func (t *Tunnel) Feed(b []byte) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.total += len(b); t.total > maxBytes {
		return fmt.Errorf("the TLS handshake is over %d bytes", maxBytes)
	}
	t.in = append(t.in, b...)
	select {
	case t.fed <- struct{}{}:
	default:
	}
	return nil
}

func (t *Tunnel) take(b []byte) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := copy(b, t.in)
	t.in = t.in[n:]
	return n
}

// Close fails a handshake that is under way, and ends the context of its callbacks. It
// does not wait.
func (t *Tunnel) Close() { t.cancel() }

// Refused reports whether a TLS error is the peer's alert, and so its decision.
func Refused(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error"
}

// conn is what package tls sees. The owner's Close stands in for deadlines.
type conn struct{ t *Tunnel }

func (c conn) Read(b []byte) (int, error) {
	for {
		if n := c.t.take(b); n > 0 {
			return n, nil
		}
		select {
		case <-c.t.fed:
		case <-c.t.ended:
			return 0, net.ErrClosed
		}
	}
}

func (c conn) Write(b []byte) (int, error) {
	c.t.send(bytes.Clone(b))
	return len(b), nil
}

func (c conn) Close() error                   { c.t.Close(); return nil }
func (conn) LocalAddr() net.Addr              { return here{} }
func (conn) RemoteAddr() net.Addr             { return here{} }
func (conn) SetDeadline(time.Time) error      { return nil }
func (conn) SetReadDeadline(time.Time) error  { return nil }
func (conn) SetWriteDeadline(time.Time) error { return nil }

// here is the address that a tls.Config's callbacks see.
type here struct{}

func (here) Network() string { return "weft" }
func (here) String() string  { return "local" }
