package tcp

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/weft/weft/internal/host"
	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/uct"
)

const (
	preambleTimeout = 10 * time.Second
	// At most maxVisitors connections are in their handshake. For one more, the
	// oldest is dropped if no place comes free within evictAfter.
	maxVisitors = 256
	evictAfter  = 20 * time.Millisecond
	// acceptPause is how long accepting rests after a shortage, as of descriptors.
	acceptPause = 50 * time.Millisecond
)

type listener struct {
	iface  *iface
	socket *net.TCPListener
	id     identity
	accept uct.AcceptFunc
	link   list.Link[listener] // the owner's; in no list once closed

	ctx    context.Context // ends with the listener
	cancel context.CancelFunc
	places chan struct{} // holds a token for each visitor, until the owner has seen it

	mu       sync.Mutex
	visitors []*visitor // oldest first
}

// visitor is a connection in its handshake, which ends with ctx.
type visitor struct {
	nc    *net.TCPConn
	ctx   context.Context
	evict context.CancelCauseFunc
}

func (i *iface) listen(addr netip.AddrPort, accept uct.AcceptFunc) (uct.ListenerOps, error) {
	a := newAddress()
	l, err := i.newListener(addr, a.listener, accept)
	if err != nil {
		return uct.ListenerOps{}, err
	}
	bound := l.bound()
	if ip := bound.Addr(); ip.IsUnspecified() {
		for _, own := range i.advertisedIPs() {
			if ip.Is6() || own.Is4() {
				a.candidates = append(a.candidates, netip.AddrPortFrom(own, bound.Port()))
			}
		}
	} else if i.usable(ip.WithZone("")) {
		a.candidates = append(a.candidates, bound)
	}
	return uct.ListenerOps{Addr: l.socket.Addr(), Address: a.bytes(), Close: l.close}, nil
}

// ownAddress listens on a free port of each allowed device, and of no other.
func (i *iface) ownAddress() ([]byte, error) {
	if i.address != nil {
		return slices.Clone(i.address), nil
	}
	a := newAddress()
	errs := []error{errors.New("tcp: no allowed device has an address to listen at")}
	for _, ip := range i.advertisedIPs() {
		if len(a.candidates) == maxCandidates {
			break
		}
		l, err := i.newListener(netip.AddrPortFrom(ip, 0), a.listener, i.params.Accept)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		a.candidates = append(a.candidates, l.bound())
	}
	if len(a.candidates) == 0 {
		return nil, errors.Join(errs...)
	}
	i.address = a.bytes()
	return a.bytes(), nil
}

func newAddress() address {
	a := address{host: host.Local()}
	rand.Read(a.listener[:])
	return a
}

func (i *iface) newListener(addr netip.AddrPort, id identity, accept uct.AcceptFunc) (*listener, error) {
	if i.closed {
		return nil, errClosed
	}
	var config net.ListenConfig
	config.SetMultipathTCP(false) // the default for listeners, and slower
	socket, err := config.Listen(context.Background(), "tcp", net.TCPAddrFromAddrPort(addr).String())
	if err != nil {
		return nil, err
	}
	l := &listener{iface: i, socket: socket.(*net.TCPListener), id: id, accept: accept, places: make(chan struct{}, maxVisitors)}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	i.listeners.PushBack(&l.link, l)
	i.goroutines.Go(l.run)
	return l, nil
}

func (l *listener) bound() netip.AddrPort {
	a := l.socket.Addr().(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(a.Addr().Unmap(), a.Port())
}

func (l *listener) run() {
	label.TCP.Take()
	for l.ctx.Err() == nil {
		nc, err := l.socket.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			l.iface.params.Logger.Warn("tcp: cannot accept for now", zap.Error(err))
			time.Sleep(acceptPause)
		default:
			v := &visitor{nc: nc}
			if l.admit(v) {
				l.iface.goroutines.Go(func() { l.handshake(v) })
			} else {
				nc.Close()
			}
		}
	}
}

// admit finds v a place among the visitors, unless the listener closes first.
func (l *listener) admit(v *visitor) bool {
	for {
		select {
		case l.places <- struct{}{}:
			l.mu.Lock()
			defer l.mu.Unlock()
			v.ctx, v.evict = context.WithCancelCause(l.ctx)
			l.visitors = append(l.visitors, v)
			return true
		case <-l.ctx.Done():
			return false
		case <-time.After(evictAfter):
			l.mu.Lock()
			// On a busy machine the timer can be due before the select has looked for a place.
			if len(l.visitors) > 0 && len(l.places) == maxVisitors {
				l.visitors[0].evict(errors.New("too many connections are in their handshake"))
				l.visitors = slices.Delete(l.visitors, 0, 1)
			}
			l.mu.Unlock()
		}
	}
}

func (l *listener) handshake(v *visitor) {
	nc := v.nc
	defer v.evict(nil)
	ctx, cancel := context.WithTimeoutCause(v.ctx, preambleTimeout, fmt.Errorf("no weft greeting within %v", preambleTimeout))
	defer cancel()
	stop := context.AfterFunc(ctx, func() { nc.Close() })
	s := newStream(nc, tls.Server, l.iface.params.ServerTLS)
	err := s.secure(ctx)
	if err == nil {
		err = answer(s, l.id)
	}
	if err = s.explainToListener(err); !stop() {
		err = context.Cause(ctx)
	}
	l.mu.Lock()
	l.visitors = slices.DeleteFunc(l.visitors, func(other *visitor) bool { return other == v })
	l.mu.Unlock()

	var e established
	if err == nil {
		e, err = l.iface.establish(s)
	}
	if err != nil {
		l.iface.params.Logger.Info("tcp: connection refused", zap.Stringer("from", nc.RemoteAddr()), zap.Error(err))
		nc.Close()
		<-l.places
		return
	}
	l.iface.inbox.post(func() { l.deliver(e) })
}

// deliver runs on the owner's side.
func (l *listener) deliver(e established) {
	<-l.places
	if !l.link.Linked() {
		_ = e.socket.close() // nothing was sent on it
		return
	}
	c := &conn{iface: l.iface}
	c.start(e)
	c.reportTo(l.accept(c.complete()))
}

func (l *listener) close() error {
	if !l.link.Linked() {
		return nil
	}
	l.iface.listeners.Remove(&l.link)
	l.cancel()
	return l.socket.Close()
}
