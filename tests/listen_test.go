package tests

import (
	"context"
	"net"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

func TestNothingIsDeliveredBeforeAccept(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		r := p.post(p.wb, only(1), small)
		early := dial(t, p.wa, p.l.Addr().String())
		s1, s2 := early.StartSend(1, payload(1, small)), early.StartSend(2, payload(2, large))
		p.settle()
		requireStalled(t, r.Request)
		require.ErrorIs(t, errOf(p.wb.Probe(within(t, grace), only(2))), context.DeadlineExceeded)

		p.a, p.b = early, accept(t, p.l)
		r.yields(1, payload(1, small))
		p.expect(2, payload(2, large))
		p.finish(s1, s2)
	})
}

func TestDialerSendsAndClosesBeforeAccept(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		p.a = dial(t, p.wa, p.l.Addr().String())
		p.send(1, payload(1, small))
		require.NoError(t, p.a.Shutdown(p.ctx))
		p.b = accept(t, p.l)
		p.expect(1, payload(1, small))
		p.requireEOF()
	})
}

func TestEachDialMakesANewEndpoint(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		dialed := make([]*ucp.Endpoint, 10)
		for i := range dialed {
			dialed[i] = dial(t, p.wa, p.l.Addr().String())
			require.NoError(t, dialed[i].Send(p.ctx, ucp.Tag(i), nil))
		}
		for range dialed {
			p.b = accept(t, p.l)
			info, err := p.b.Recv(p.ctx, ucp.Any(), nil)
			require.NoError(t, err)
			p.a = dialed[info.Tag]
			p.settle()
			require.NoError(t, p.a.Close())
			p.requireEOF()
		}
	})
}

func TestBacklogIsBounded(t *testing.T) {
	testenv.Slow(t)
	eachPair(t, func(t *testing.T, p *pair) {
		const limit = 5000
		waiting := 0
		for ; waiting < limit; waiting++ {
			if _, err := p.wa.Dial(within(t, 30*grace), p.l.Addr().String()); err != nil {
				t.Logf("dial %d: %v", waiting, err)
				break
			}
		}
		require.Less(t, waiting, limit, "the backlog has no bound")
		p.requireUsable()
		for range waiting {
			require.NoError(t, accept(t, p.l).Close())
		}
		dial(t, p.wa, p.l.Addr().String())
	})
}

func TestContextCoversTheCallAlone(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		ctx, cancel := context.WithCancel(p.ctx)
		accepted := blocked(t, func() error { return errOf(p.l.Accept(ctx)) })
		cancel()
		requireOpError(t, await(t, accepted), nil, context.Canceled)

		ctx, cancel = context.WithCancel(p.ctx)
		defer cancel()
		var err error
		p.a, err = p.wa.Dial(ctx, p.l.Addr().String())
		require.NoError(t, err)
		requireOpError(t, errOf(p.l.Accept(cancelled())), nil, context.Canceled)
		p.b, err = p.l.Accept(ctx)
		require.NoError(t, err)
		cancel()
		p.requireUsable()
	})
}

func TestListenerClose(t *testing.T) {
	for when, timing := range timings {
		t.Run(when+" Accept", func(t *testing.T) {
			eachPair(t, func(t *testing.T, p *pair) {
				err := timing(t, func() error { return errOf(p.l.Accept(p.ctx)) }, func() { require.NoError(t, p.l.Close()) })
				requireOpError(t, err, nil, net.ErrClosed)
				require.NotNil(t, p.l.Addr())
				p.requireUsable()
			})
		})
	}
}

func TestListenerCloseEndsItsBacklog(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		waiting := dial(t, p.wa, p.l.Addr().String())
		r := p.wb.StartRecv(only(1), nil)
		require.NoError(t, waiting.Send(p.ctx, 1, nil))
		require.NoError(t, p.l.Close())
		await(t, waiting.Done())
		require.Error(t, waiting.Err())
		p.settle()
		require.False(t, r.Ready(), "delivered from an endpoint that was never accepted")
	})
}

func TestPortDiesWithListenerAndCanBeReused(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		addr := p.l.Addr().String()
		err := errOf(p.wa.Listen(addr))
		requireOpError(t, err, nil)
		requireErrno(t, err, syscall.EADDRINUSE)

		require.NoError(t, p.l.Close())
		err = errOf(p.wa.Dial(p.ctx, addr))
		requireOpError(t, err, nil, ucp.ErrUnreachable)
		requireErrno(t, err, syscall.ECONNREFUSED)

		p.l, err = p.wb.Listen(addr)
		require.NoError(t, err)
		p.another().requireUsable()
	})
}

func requireErrno(t *testing.T, err error, want syscall.Errno) {
	t.Helper()
	var errno syscall.Errno
	require.ErrorAs(t, err, &errno)
	if runtime.GOOS != "windows" { // where sockets have numbers of their own
		require.Equal(t, want, errno)
	}
}

func TestListenersOfOneWorkerAreSeparate(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		other := listen(t, p.wb)
		dial(t, p.wa, p.l.Addr().String())
		join(t, p.transport, p.wa, p.wb, other, other.Addr().String()).requireUsable()
		require.NoError(t, p.l.Close())
		join(t, p.transport, p.wa, p.wb, other, other.Ticket()).requireUsable()
	})
}

func TestAddressForms(t *testing.T) {
	leaktest.Check(t)
	wa, wb := newWorker(t, "tcp"), newWorker(t, "tcp")
	for _, form := range []string{anyPort, "127.0.0.1:", "localhost:0", "[::ffff:127.0.0.1]:0"} {
		l, err := wb.Listen(form)
		require.NoError(t, err, form)
		host, port, err := net.SplitHostPort(l.Addr().String())
		require.NoError(t, err)
		require.Equal(t, "127.0.0.1", host)
		for _, name := range []string{host, "localhost"} {
			join(t, "tcp", wa, wb, l, net.JoinHostPort(name, port)).settle()
		}
	}
}

func TestMalformedAddresses(t *testing.T) {
	leaktest.Check(t)
	w := newWorker(t, "")
	for addr, cause := range map[string]string{
		"127.0.0.1":       "port",
		"127.0.0.1:99999": "port",
		"127.0.0.1:-1":    "port",
		"127.0.0.1:1:2":   "colons",
		"[::1:80":         "]",
	} {
		for _, err := range []error{errOf(w.Listen(addr)), errOf(w.Dial(bounded(t), addr))} {
			requireOpError(t, err, nil)
			require.ErrorContains(t, err, cause, addr)
		}
	}
	requireOpError(t, errOf(w.Dial(bounded(t), "")), nil)
}

func TestPeer(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		a, b := p.a.Peer(), p.b.Peer()
		for _, peer := range []ucp.Peer{a, b} {
			require.NotEmpty(t, peer.ID)
			require.NotNil(t, peer.Addr)
			require.NotNil(t, peer.LocalAddr)
		}
		require.Equal(t, p.transport == "self", a.ID == b.ID)
		require.Equal(t, p.l.Addr().String(), a.Addr.String())
		require.Equal(t, a.Addr.String(), b.LocalAddr.String())
		require.Equal(t, a.LocalAddr.String(), b.Addr.String())

		q := p.another()
		require.Equal(t, a.ID, q.a.Peer().ID)
		require.Equal(t, b.ID, q.b.Peer().ID)

		require.NoError(t, p.wb.Close())
		restarted := newWorker(t, "tcp")
		l, err := restarted.Listen(p.l.Addr().String())
		require.NoError(t, err)
		require.NotEqual(t, a.ID, dial(t, newWorker(t, "tcp"), l.Addr().String()).Peer().ID)
	})
}
