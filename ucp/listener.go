package ucp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"go.uber.org/zap"

	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/ticket"
	"github.com/weft/weft/internal/wire"
	"github.com/weft/weft/uct"
)

// maxBacklog is how many endpoints wait for Accept before dialers are rejected.
const maxBacklog = 1024

// Listener holds a bounded backlog, as in package net: Dial returns before Accept.
// Nothing from an endpoint is delivered until it is accepted. A failed handshake or
// a passing shortage never fails Accept.
type Listener struct {
	worker *Worker
	addr   net.Addr
	ticket ticket.Ticket
	socket uct.ListenerOps // zero if it listens by ticket alone
	// skipped are the transports that could give no address.
	skipped []Skipped

	authorize func(context.Context, Peer, []byte) error
	scope     func([]byte) *Worker
	deciding  int // calls of those

	closed    bool
	backlog   list.List[Endpoint]
	acceptors list.List[request]
	inWorker  list.Link[Listener]
}

// Listen accepts peers at a host:port, in any form that package net takes, and by
// ticket. A host:port admits anyone who can reach it, unless ServerTLS checks clients.
func (w *Worker) Listen(addr string) (*Listener, error) {
	return w.ListenWith(ListenOptions{Addr: cmp.Or(addr, ":0")})
}

// ListenByTicket opens no TCP port: peers come over the other transports.
func (w *Worker) ListenByTicket() (*Listener, error) { return w.ListenWith(ListenOptions{}) }

// ListenWith is Listen or ListenByTicket with options.
func (w *Worker) ListenWith(o ListenOptions) (*Listener, error) {
	at, err := resolve(o.Addr)
	if err != nil {
		return nil, opError("listen", nil, err)
	}
	l, err := w.listen(at, o)
	return l, opError("listen", nil, err)
}

func (w *Worker) listen(at *netip.AddrPort, o ListenOptions) (*Listener, error) {
	w.engine.Lock()
	defer w.engine.Unlock()
	if w.closed {
		return nil, net.ErrClosed
	}
	if w.cfg.secure() && w.cfg.serverTLS == nil {
		return nil, errors.New("Config.ClientTLS is set and ServerTLS is not, so this worker may only dial")
	}
	l := &Listener{worker: w, addr: workerAddr(w.id), authorize: o.Authorize, scope: o.Scope}
	routes, err := l.routes()
	w.engine.Stir() // giving an address may undo a transport's arming
	switch {
	case err != nil:
	case len(l.skipped) > 0 && len(routes) == 0 && (at == nil || !w.carriesOnSockets()):
		err = fmt.Errorf("no transport is left to carry data: %w", reasons(l.skipped))
	case at != nil:
		routes, err = l.openSocket(*at, routes)
	case len(routes) == 0:
		err = errors.New("every allowed transport needs a port, so use Listen")
	}
	if err != nil {
		return nil, err
	}
	l.ticket = ticket.New(routes)
	l.ticket.ServerName = w.cfg.serverName
	w.gates[l.ticket.Gate] = &gate{ticket: l.ticket, listener: l}
	w.listeners.PushBack(&l.inWorker, l)
	w.cfg.log.Info("listening", zap.Stringer("local", l.addr))
	return l, nil
}

// routes returns the addresses of the transports that need no port.
func (l *Listener) routes() ([]ticket.Route, error) {
	var routes []ticket.Route
	for _, r := range l.worker.resources {
		if r.ops.Listen != nil {
			continue
		}
		address, err := r.ops.Address()
		if errors.Is(err, errors.ErrUnsupported) {
			l.skipped = append(l.skipped, Skipped{Transport: r.name, Reason: unavailable.because(err)})
			continue
		} else if err != nil {
			return nil, fmt.Errorf("transport %s: %w", r.name, err)
		}
		routes = append(routes, ticket.Route{Transport: r.name, Address: address})
	}
	return routes, nil
}

func (l *Listener) openSocket(at netip.AddrPort, routes []ticket.Route) ([]ticket.Route, error) {
	w := l.worker
	r, err := w.meetingPlace()
	if err != nil {
		return nil, err
	}
	if l.socket, err = r.ops.Listen(at, func(ops uct.EndpointOps) uct.Upcalls { return w.root.admit(r, ops, l) }); err != nil {
		return nil, err
	}
	l.addr = l.socket.Addr
	if r.carries {
		routes = append(routes, ticket.Route{Transport: r.name, Address: l.socket.Address})
	}
	return routes, nil
}

// Accept returns the next endpoint, which may have ended while it waited.
func (l *Listener) Accept(ctx context.Context) (*Endpoint, error) {
	if err := ctx.Err(); err != nil {
		return nil, opError("accept", nil, err)
	}
	w := l.worker
	w.engine.Lock()
	defer w.engine.Unlock()
	if l.closed {
		return nil, opError("accept", nil, net.ErrClosed)
	}
	r := w.newRequest(kindAccept, nil, nil)
	r.moveTo(&l.acceptors)
	l.pair()
	w.await(ctx, r)
	e := r.endpoint
	if _, err := w.collect(ctx, r); err != nil {
		return nil, err
	}
	e.join()
	return e, nil
}

// pair gives the oldest waiting endpoint to the oldest Accept, if there are both.
func (l *Listener) pair() {
	if e, r := l.backlog.Front(), l.acceptors.Front(); e != nil && r != nil {
		l.backlog.Remove(&e.inBacklog)
		r.endpoint = e
		r.finish(nil)
	}
}

// Addr returns the bound socket address or, without one, a name for the worker.
// It holds no secret.
func (l *Listener) Addr() net.Addr { return l.addr }

// String names l by its address. Printing l gives away no secret.
func (l *Listener) String() string { return fmt.Sprint("listener at ", l.addr) }

// Ticket is one line of text that names every way to reach l. It holds a secret,
// and dies with l.
func (l *Listener) Ticket() string { return l.ticket.Text() }

// Close stops listening, and closes the endpoints in the backlog. Accepted ones
// live on. It may be called again.
func (l *Listener) Close() error {
	l.worker.engine.Lock()
	defer l.worker.engine.Unlock()
	return opError("close listener", nil, l.close())
}

func (l *Listener) close() error {
	if l.closed {
		return nil
	}
	l.closed = true
	w := l.worker
	w.listeners.Remove(&l.inWorker)
	w.cfg.log.Info("listener closed", zap.Stringer("local", l.addr))
	delete(w.gates, l.ticket.Gate)
	for a := w.admissions.Front(); a != nil && l.deciding > 0; a = a.link.Next() {
		if a.stopHook != nil && a.gate.listener == l && !a.rejected {
			a.stopHook()
			a.reject(wire.NotListened, errNoListener)
		}
	}
	for r := l.acceptors.Front(); r != nil; r = l.acceptors.Front() {
		r.finish(net.ErrClosed)
	}
	for e := l.backlog.Front(); e != nil; e = l.backlog.Front() {
		l.backlog.Remove(&e.inBacklog)
		e.close()
	}
	if l.socket.Close == nil {
		return nil
	}
	return l.socket.Close()
}
