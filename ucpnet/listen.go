package ucpnet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"

	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/ucp"
)

// Listen is net.Listen, for clients on the fast path and plain ones alike. Networks other than
// TCP's are left to package net.
func Listen(network, address string) (net.Listener, error) {
	return new(ListenConfig).Listen(context.Background(), network, address)
}

// ListenConfig adds to Listen. The zero ListenConfig needs no set-up.
type ListenConfig struct {
	// Worker, unless it is nil, carries the fast path, in a scope of its own. Closing it ends
	// those connections.
	Worker *ucp.Worker
	// Networks are those from which other hosts may take the fast path. If there are any, the
	// listener also takes its port's number for UDP, and one more TCP port. Nil means
	// WEFT_NETWORKS, as in "10.1.0.0/16,fd00::/8".
	Networks []netip.Prefix
	// Net makes the TCP listener.
	Net net.ListenConfig
}

// Listen is as the function of that name. ctx covers the call alone.
func (lc *ListenConfig) Listen(ctx context.Context, network, address string) (net.Listener, error) {
	if !isTCP(network) {
		return lc.Net.Listen(ctx, network, address)
	}
	named, err := networksOf(lc.Networks)
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: network, Err: err}
	}
	for tries := 1; ; tries++ {
		tcp, err := lc.Net.Listen(ctx, network, address)
		if err != nil {
			return nil, err
		}
		l := &listener{tcp: tcp.(*net.TCPListener), network: network, ready: make(chan accepted), closed: make(chan struct{})}
		if err = l.start(lc.Worker, named); err == nil {
			return l, nil
		}
		_ = l.Close() // the cause matters more
		// A port that the system chose for TCP may be taken for UDP.
		if _, port, _ := net.SplitHostPort(address); !errors.Is(err, errNoBeacon) || port != "" && port != "0" || tries == 8 {
			return nil, &net.OpError{Op: "listen", Net: network, Addr: tcp.Addr(), Err: err}
		}
	}
}

// listener has a goroutine for each way in, which holds at most one connection for Accept. The
// rest wait in the backlog of their way.
type listener struct {
	tcp     *net.TCPListener
	network string
	lease   *lease
	ways    []io.Closer // of the fast path, in the order to close them

	ready   chan accepted
	closed  chan struct{}
	once    sync.Once
	running sync.WaitGroup
}

type accepted struct {
	conn *Conn
	err  error
}

func (l *listener) start(w *ucp.Worker, named networks) (err error) {
	if l.lease, err = newLease(w); err != nil {
		return err
	}
	l.openDoor()
	if len(named) > 0 {
		if err := l.lightBeacon(named); err != nil {
			return err
		}
	}
	l.running.Go(l.acceptPlain)
	return nil
}

var errPlainClient = errors.New("the client came by TCP")

func (l *listener) acceptPlain() {
	label.UCPNet.Take()
	for more := true; more; {
		var a accepted
		var c *net.TCPConn
		if c, a.err = l.tcp.AcceptTCP(); a.err == nil {
			a.conn = newPlain(c, errPlainClient)
		}
		more = !errors.Is(a.err, net.ErrClosed) && l.deliver(a)
	}
}

// admission is the rules of one way in.
type admission struct {
	// locate returns a connection's addresses. It cannot fail, so nothing is lost from the backlog.
	locate func(ucp.Peer, greeting) (local, remote netip.AddrPort)
	// check returns why the client is refused.
	check func(local, remote netip.AddrPort) error
}

// listenFast accepts the peers that rules admit, at addr or else by ticket alone.
func (l *listener) listenFast(addr string, rules admission) (*ucp.Listener, error) {
	fast, err := l.lease.ListenWith(ucp.ListenOptions{Addr: addr, Authorize: func(_ context.Context, peer ucp.Peer, payload []byte) error {
		g, err := parseGreeting(payload)
		if err != nil {
			return err
		}
		local, remote := rules.locate(peer, g)
		if !l.serves(local) {
			return fmt.Errorf("this listener is not at %v", local)
		}
		return rules.check(local, remote)
	}})
	if err != nil {
		return nil, err
	}
	l.ways = append(l.ways, fast)
	l.running.Go(func() {
		label.UCPNet.Take()
		for {
			e, err := fast.Accept(context.Background())
			if err != nil { // it is closed
				return
			}
			g, _ := parseGreeting(e.Payload()) // it has passed once
			local, remote := rules.locate(e.Peer(), g)
			l.lease.retain()
			l.deliver(accepted{conn: newStream(e, net.TCPAddrFromAddrPort(local), net.TCPAddrFromAddrPort(remote), l.lease.release)})
		}
	})
	return fast, nil
}

// serves reports whether a TCP connection to that address of this host would come to l.
func (l *listener) serves(addr netip.AddrPort) bool {
	own, is4 := addrPortOf(l.Addr()), addr.Addr().Is4()
	return addr == own || addr.Port() == own.Port() && own.Addr().IsUnspecified() &&
		(own.Addr().Is4() == is4 || is4 && l.network == "tcp")
}

// deliver reports whether Accept has taken a. If not, l is closed.
func (l *listener) deliver(a accepted) bool {
	select {
	case l.ready <- a:
		return true
	case <-l.closed:
		if a.conn != nil {
			a.conn.carrier.reset()
		}
		return false
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case a := <-l.ready:
		if a.err != nil {
			return nil, a.err
		}
		return a.conn, nil
	case <-l.closed:
		return nil, &net.OpError{Op: "accept", Net: l.network, Addr: l.Addr(), Err: net.ErrClosed}
	}
}

func (l *listener) Addr() net.Addr { return l.tcp.Addr() }

// Close closes the port first: while that is open, nobody else may get the name of its door.
func (l *listener) Close() error {
	err := l.tcp.Close()
	l.once.Do(func() {
		close(l.closed)
		for _, way := range l.ways {
			err = errors.Join(err, way.Close())
		}
		if l.running.Wait(); l.lease != nil {
			l.lease.release()
		}
	})
	return err
}
