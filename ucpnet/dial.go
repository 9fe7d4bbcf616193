package ucpnet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/ucp"
)

// Dial is net.Dial, on the fast path if the server has one. Networks other than TCP's are left
// to package net.
func Dial(network, address string) (net.Conn, error) { return new(Dialer).Dial(network, address) }

// Dialer adds to Dial. The zero Dialer needs no set-up.
type Dialer struct {
	// Worker, unless it is nil, carries the fast path, in a scope of its own. Closing it ends
	// those connections.
	Worker *ucp.Worker
	// Networks are those in which other hosts are asked for the fast path, by a UDP datagram to
	// the port's number. Nil means WEFT_NETWORKS, as in "10.1.0.0/16,fd00::/8".
	Networks []netip.Prefix
	// Net finds the server's addresses, limits the time, and makes plain connections. If it has a
	// LocalAddr or a control function, which only a socket can honour, they are all plain.
	Net net.Dialer
}

// Dial is DialContext with no context.
func (d *Dialer) Dial(network, address string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, address)
}

var (
	errNeedsSocket = errors.New("the Dialer has a LocalAddr or a control function")
	errUnnamed     = errors.New("the server is on another host, in none of the named networks")
	errOvertaken   = errors.New("the fast path was taken")
)

// DialContext is as the function Dial. ctx covers the dial alone.
func (d *Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if !isTCP(network) {
		return d.Net.DialContext(ctx, network, address)
	}
	named, err := networksOf(d.Networks)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The fast path is tried just before each connect. So a name is resolved once, and its
	// addresses get their turns and their time as package net gives them.
	a, dialer := &attempt{worker: d.Worker, named: named, cancel: cancel, reason: errNeedsSocket}, d.Net
	if dialer.LocalAddr == nil && dialer.Control == nil && dialer.ControlContext == nil {
		dialer.ControlContext = a.beforeConnect
	}
	c, err := dialer.DialContext(ctx, network, address)
	return a.finish(c, err)
}

// attempt is one dial. Package net may try two addresses at once, and return before the loser has.
type attempt struct {
	worker *ucp.Worker
	named  networks
	cancel context.CancelFunc

	mu     sync.Mutex
	won    *Conn
	over   bool
	reason error            // for which the last address got no fast path
	missed []netip.AddrPort // all those
}

// badSettings is a worker's refusal to start, which no fall-back is to hide.
type badSettings struct{ error }

func (b badSettings) Unwrap() error { return b.error }

// fastPatience bounds the handshake with a server that has offered the fast path.
const fastPatience = 3 * time.Second

func (a *attempt) beforeConnect(ctx context.Context, network, address string, _ syscall.RawConn) error {
	patience := fastPatience
	if deadline, ok := ctx.Deadline(); ok {
		patience = min(patience, time.Until(deadline)/2) // the rest is for TCP
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	to := destination(network, address)
	c, err := a.dialFast(ctx, to)

	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case errors.As(err, new(badSettings)):
		return err
	case err != nil:
		a.reason, a.missed = err, append(a.missed, to)
		return nil
	case a.over || a.won != nil:
		label.UCPNet.Go(func() { _ = c.Close() })
	default:
		a.won = c
		a.cancel()
	}
	return errOvertaken
}

// destination returns where a connect to address goes: the lack of a host means this one.
func destination(network, address string) netip.AddrPort {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		to, _ = netip.ParseAddrPort("0.0.0.0" + address)
	}
	ip := to.Addr().Unmap()
	if ip.IsUnspecified() {
		if ip = netip.IPv6Loopback(); network == "tcp4" {
			ip = netip.AddrFrom4([4]byte{127, 0, 0, 1})
		}
	}
	return netip.AddrPortFrom(ip, to.Port())
}

func (a *attempt) dialFast(ctx context.Context, to netip.AddrPort) (*Conn, error) {
	c, err := a.dialLocal(ctx, to)
	if err != nil && a.named.contain(to.Addr()) {
		return a.dialRemote(ctx, to)
	}
	return c, err
}

// meet dials a server's ucp listener. The caller gives the lease to the stream.
func (a *attempt) meet(ctx context.Context, addr string, g greeting) (*ucp.Endpoint, *lease, error) {
	l, err := newLease(a.worker)
	if err != nil {
		return nil, nil, badSettings{err}
	}
	e, err := l.DialWith(ctx, addr, ucp.DialOptions{Payload: g.bytes()})
	if err != nil {
		l.release()
		return nil, nil, fmt.Errorf("the server's fast path failed: %w", err)
	}
	return e, l, nil
}

// finish takes the result of the plain dial.
func (a *attempt) finish(c net.Conn, err error) (net.Conn, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch a.over = true; {
	case a.won != nil:
		if err == nil {
			_ = c.Close() // to another of the name's addresses
		}
		return a.won, nil
	case err != nil:
		plainServers.forget(a.missed...) // what starts there next may well have a beacon
		return nil, err
	}
	return newPlain(c.(*net.TCPConn), a.reason), nil
}
