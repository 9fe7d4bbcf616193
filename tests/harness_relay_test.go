package tests

import (
	"bytes"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

func plainListener(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", anyPort)
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func plainDial(t *testing.T, addr net.Addr) *net.TCPConn {
	t.Helper()
	c, err := net.DialTimeout("tcp", addr.String(), watchdog)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c.(*net.TCPConn)
}

// relay stands in the middle of one tcp connection, and can spoil what goes to
// the accepting side.
type relay struct {
	toAcceptor *net.TCPConn
	toDialer   chan *net.TCPConn
	dialerDone chan struct{} // closed when the dialer has sent its last byte

	mu       sync.Mutex
	recorded []byte // what the dialer has sent
	held     bool
}

// relayed makes another connection between p's workers, through a relay.
func (p *pair) relayed() (*pair, *relay) {
	p.t.Helper()
	front := plainListener(p.t)
	r := &relay{
		toAcceptor: plainDial(p.t, p.l.Addr()),
		toDialer:   make(chan *net.TCPConn, 1),
		dialerDone: make(chan struct{}),
	}
	go func() {
		toDialer, err := front.Accept()
		if err != nil {
			return
		}
		defer toDialer.Close()
		r.toDialer <- toDialer.(*net.TCPConn)
		go func() {
			defer close(r.dialerDone)
			_, _ = io.Copy(r, toDialer)
		}()
		// The wrappers keep Copy from splicing, whose pooled pipes look like a leak.
		_, _ = io.Copy(struct{ io.Writer }{toDialer}, struct{ io.Reader }{r.toAcceptor})
	}()
	return join(p.t, "tcp", p.wa, p.wb, p.l, front.Addr().String()), r
}

func (r *relay) Write(b []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recorded = append(r.recorded, b...)
	if r.held {
		return len(b), nil
	}
	return r.toAcceptor.Write(b)
}

// hold stops passing the dialer's bytes on, and starts a new recording.
func (r *relay) hold() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.held, r.recorded = true, nil
}

func (r *relay) recording() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return bytes.Clone(r.recorded)
}
