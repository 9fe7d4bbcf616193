package tcp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/uct"
)

// stagger is the head start that each of a listener's addresses gets over the next.
const stagger = 50 * time.Millisecond

func (i *iface) dial(hostport string, up uct.Upcalls) (uct.EndpointOps, error) {
	if _, _, err := net.SplitHostPort(hostport); err != nil {
		return uct.EndpointOps{}, fmt.Errorf("tcp: %w", err)
	}
	return i.startDial(up, func(ctx context.Context) (*stream, error) {
		return dialOne(ctx, hostport, identity{}, up.ClientTLS)
	})
}

func (i *iface) connect(addr []byte, up uct.Upcalls) (uct.EndpointOps, error) {
	a, err := parseReachable(addr)
	if err != nil {
		return uct.EndpointOps{}, err
	}
	return i.startDial(up, func(ctx context.Context) (*stream, error) { return i.race(ctx, a, up.ClientTLS) })
}

// startDial returns an endpoint at once, and runs dial on a goroutine until it
// ends or the endpoint is closed.
func (i *iface) startDial(up uct.Upcalls, dial func(context.Context) (*stream, error)) (uct.EndpointOps, error) {
	if i.closed {
		return uct.EndpointOps{}, errClosed
	}
	c := &conn{iface: i, up: up}
	ctx, cancel := context.WithCancel(context.Background())
	c.cancelDial = cancel
	i.goroutines.Go(func() {
		label.TCP.Take()
		var e established
		s, err := dial(ctx)
		if err == nil {
			if err = choose(s); err == nil { // a new socket has room for it
				e, err = i.establish(s)
			} else {
				s.raw.Close()
			}
		}
		i.inbox.post(func() {
			switch {
			case err != nil:
				c.fail(err)
			case c.err != nil:
				_ = e.socket.close() // nothing was sent on it
			default:
				c.start(e)
			}
		})
	})
	return c.complete(), nil
}

// establish hands s, whose preambles have been exchanged, to the driver.
func (i *iface) establish(s *stream) (e established, err error) {
	e.attr = uct.EndpointAttr{LocalAddr: s.raw.LocalAddr(), RemoteAddr: s.raw.RemoteAddr()}
	e.attr.Device, e.attr.Bandwidth = linkBetween(ipOf(e.attr.LocalAddr), ipOf(e.attr.RemoteAddr))
	if e.socket, err = i.driver.adopt(s.raw); err == nil && s.tls != nil {
		e.socket, e.attr.TLS = newTLSSocket(e.socket, s, &i.inbox), new(s.tls.ConnectionState())
	}
	return e, err
}

func dialOne(ctx context.Context, hostport string, want identity, config *tls.Config) (*stream, error) {
	var d net.Dialer
	d.SetMultipathTCP(false)
	nc, err := d.DialContext(ctx, "tcp", hostport)
	if err != nil {
		return nil, err
	}
	s := newStream(nc.(*net.TCPConn), tls.Client, config)
	stop := context.AfterFunc(ctx, func() { nc.Close() })
	if err = s.secure(ctx); err == nil {
		err = greet(s, want)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		nc.Close()
		return nil, fmt.Errorf("%s: %w", hostport, explainToDialer(err))
	}
	return s, nil
}

// race tries a's candidates, each as soon as the one before has failed or had its
// head start, and returns the first that proves to be the listener.
func (i *iface) race(ctx context.Context, a address, config *tls.Config) (winner *stream, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		s   *stream
		err error
	}
	outcomes := make(chan outcome)
	var errs []error
	for next, running := 0, 0; ; {
		var later <-chan time.Time
		if next < len(a.candidates) && ctx.Err() == nil {
			to := a.candidates[next]
			go func() {
				s, err := i.dialCandidate(ctx, to, a.listener, config)
				outcomes <- outcome{s, err}
			}()
			next, running, later = next+1, running+1, time.After(stagger)
		}
		if running == 0 {
			break
		}
		select {
		case <-later:
		case o := <-outcomes:
			switch running--; {
			case o.err != nil:
				errs = append(errs, o.err)
			case winner != nil:
				o.s.raw.Close()
			default:
				winner = o.s
				cancel()
			}
		}
	}
	if winner == nil {
		return nil, errors.Join(append(errs, ctx.Err())...)
	}
	return winner, nil
}

func (i *iface) dialCandidate(ctx context.Context, to netip.AddrPort, want identity, config *tls.Config) (*stream, error) {
	if source := sourceTowards(to); source.IsValid() && !i.usable(source) {
		return nil, fmt.Errorf("%v: its route is over device %s, which is not allowed", to, deviceOf(source))
	}
	return dialOne(ctx, to.String(), want, config)
}
