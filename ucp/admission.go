package ucp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/ticket"
	"github.com/weft/weft/internal/wire"
	"github.com/weft/weft/uct"
)

// A dialer's handshake is dropped after admissionTimeout, or when maxAdmissions
// newer ones are under way.
const (
	admissionTimeout = 15 * time.Second
	maxAdmissions    = 4 * maxBacklog
)

// gate is what a ticket opens: a listener's own, or one made for a single dialer
// that came by host:port and may move to another transport.
type gate struct {
	ticket   ticket.Ticket
	listener *Listener
	meeting  *admission // that dialer's; nil for a listener's own gate
}

// admission is the listening side of a handshake.
type admission struct {
	lane     *lane
	via      *Listener // whose socket it came to; nil for an interface's address
	gate     *gate     // nil before the Hello
	peer     wire.GreetingFields
	nonce    ticket.Token
	attr     uct.EndpointAttr // as of the Hello
	skipped  []Skipped
	early    *note // a Hello that has overtaken the end of TLS
	payload  []byte
	rails    [wire.MaxLanes]*admission // that have joined it
	settled  bool                      // the dialer has no more to say
	rejected bool
	stopHook context.CancelFunc
	age      time.Duration
	link     list.Link[admission]
}

// admit starts the handshake on an endpoint that a transport has accepted.
func (w *Worker) admit(r *resource, ops uct.EndpointOps, via *Listener) uct.Upcalls {
	if w.admissions.Len() == maxAdmissions {
		w.admissions.Front().fail(errors.New("too many handshakes are under way"))
	}
	a := &admission{via: via, nonce: ticket.NewToken(), skipped: slices.Clone(w.skipped)}
	a.lane = w.newLane(r, a)
	a.lane.ops = ops
	w.admissions.PushBack(&a.link, a)
	w.pulseWithin(admissionTimeout / checksPerTimeout)
	return a.lane.upcalls()
}

func (w *Worker) expireAdmissions(elapsed time.Duration) {
	for a := w.admissions.Front(); a != nil; {
		next := a.link.Next()
		if a.age += elapsed; a.age > admissionTimeout {
			a.fail(fmt.Errorf("the handshake took over %v", admissionTimeout))
		} else {
			w.pulseWithin(admissionTimeout / checksPerTimeout)
		}
		a = next
	}
}

func (a *admission) receive(id am.ID, header uint64, data []byte) error {
	switch {
	case a.rejected:
	case a.settled:
		return fmt.Errorf("message %d came after the handshake's last", id)
	case id == wire.IDSecure && a.gate == nil:
		return a.onSecure(data)
	case id == wire.IDHello && a.gate == nil && a.lane.tunnel == nil:
		a.onHello(header, data)
	case id == wire.IDHello && a.gate == nil && a.early == nil && len(data) <= uct.MinShort:
		a.early = &note{id, header, slices.Clone(data)}
	case id == wire.IDSkip && a.gate != nil:
		if s := wire.ParseSkip(data); len(a.skipped) < wire.MaxSkips {
			a.skipped = addSkip(a.skipped, Skipped{s.Transport, s.Device, atTheDialer.because(fmt.Errorf("at the dialer: %s", s.Reason))})
		}
	case id == wire.IDConfirm && a.gate != nil && len(data) == len(ticket.Token{}):
		a.onConfirm(header, ticket.Token(data))
	case id == wire.IDJoin && a.gate != nil && len(data) == 2*len(ticket.Token{}):
		a.onJoin(header, ticket.Token(data), ticket.Token(data[len(ticket.Token{}):]))
	case id == wire.IDPayload && a.gate != nil && len(a.payload)+len(data) <= MaxPayload:
		a.payload = append(a.payload, data...)
	default:
		return fmt.Errorf("message %d has no place in the handshake", id)
	}
	return nil
}

var errNoListener = errors.New("the listener has closed")

func (a *admission) onHello(header uint64, data []byte) {
	a.attr = a.lane.attr()
	hello, err := wire.ParseGreeting(header, data)
	if err == nil && a.lane.unauthenticated() {
		err = errors.New("the listener requires TLS")
	}
	if err != nil {
		a.reject(wire.Refused, err)
		return
	}
	w := a.lane.worker
	welcome := w.greeting(a.nonce)
	if hello.Gate == (ticket.Token{}) && a.via != nil {
		welcome.Ticket = a.openGate(len(welcome.Bytes()))
	} else {
		a.gate = w.gates[hello.Gate]
	}
	if a.gate == nil || a.gate.listener.closed {
		a.reject(wire.NotListened, errNoListener)
		return
	}
	a.peer = hello.GreetingFields
	welcome.Proof = a.gate.ticket.Proof(ticket.Listener, hello.Nonce, a.nonce)
	welcome.Carries = a.lane.barred() == nil
	a.lane.post(wire.IDWelcome, wire.Magic, welcome.Bytes())
}

// openGate makes a ticket for this dialer alone, with as many routes as fit in a
// message behind used bytes.
func (a *admission) openGate(used int) []byte {
	t := ticket.New(a.via.ticket.Routes)
	for len(t.Routes) > 0 && used+len(t.Bytes()) > a.lane.resource.attr.AM.Short {
		t.Routes = t.Routes[:len(t.Routes)-1]
	}
	a.gate = &gate{ticket: t, listener: a.via, meeting: a}
	a.lane.worker.gates[t.Gate] = a.gate
	return t.Bytes()
}

// vet reports whether the dialer may use this lane, and otherwise rejects it.
func (a *admission) vet(proof ticket.Token) bool {
	err := a.lane.barred()
	if !a.gate.ticket.Proves(proof, ticket.Dialer, a.peer.Nonce, a.nonce) {
		err = errors.New("the ticket's secret is wrong")
	}
	if err != nil {
		a.reject(wire.Refused, err)
	}
	return err == nil
}

// admissible reports whether the listener takes one more endpoint, and otherwise rejects.
func (a *admission) admissible() bool {
	switch g := a.gate; {
	case g.listener.closed || a.lane.worker.gates[g.ticket.Gate] != g && !a.settled:
		a.reject(wire.NotListened, errNoListener)
	case g.listener.backlog.Len() >= maxBacklog:
		a.reject(wire.Refused, fmt.Errorf("the listener's backlog of %d is full", maxBacklog))
	}
	return !a.rejected
}

func (a *admission) onConfirm(kept uint64, proof ticket.Token) {
	if !a.vet(proof) || !a.admissible() {
		return
	}
	a.settled = true
	for bit := range a.rails {
		if kept&(1<<bit) == 0 {
			a.rails[bit] = nil // the dialer closes it
		}
	}
	if l := a.gate.listener; l.authorize != nil || l.scope != nil {
		a.authorize()
	} else {
		a.establish(l.worker)
	}
}

// met describes the connection on which the workers first met.
func (a *admission) met() uct.EndpointAttr {
	if meeting := a.gate.meeting; meeting != nil {
		return meeting.attr
	}
	return a.attr
}

func (a *admission) establish(scope *Worker) {
	listener := a.gate.listener
	a.leave()
	lanes, kept := []*lane{a.lane}, uint64(0)
	for bit, r := range a.rails {
		if r != nil && r.link.Linked() {
			r.leave()
			lanes, kept = append(lanes, r.lane), kept|1<<bit
		}
	}
	if meeting := a.gate.meeting; meeting != nil && meeting.link.Linked() {
		meeting.fail(nil)
	}
	a.lane.post(wire.IDReady, kept, nil)
	a.lane.greeting = true
	skipped := slices.Clone(listener.skipped)
	for _, s := range a.skipped {
		if s.Device != "" || !slices.ContainsFunc(lanes, func(l *lane) bool { return l.resource.name == s.Transport }) {
			skipped = addSkip(skipped, s)
		}
	}
	e := scope.newEndpoint(lanes, a.peer, a.met(), skipped)
	e.payload = a.payload
	listener.backlog.PushBack(&e.inBacklog, e)
	listener.pair()
}

// reject tells the dialer why, and leaves it to the dialer to hang up, so that the
// reason is sure to arrive.
func (a *admission) reject(kind wire.Refusal, reason error) {
	a.rejected = true
	a.log("dialer rejected", reason)
	a.lane.post(wire.IDReject, uint64(kind), wire.Text(reason.Error()))
}

// fail ends the handshake; with no cause if the dialer has moved to another lane.
func (a *admission) fail(cause error) {
	if cause != nil && !a.rejected {
		a.log("handshake failed", cause)
	}
	a.leave()
	a.lane.close()
}

func (a *admission) leave() {
	w := a.lane.worker
	if w.admissions.Remove(&a.link); a.stopHook != nil {
		a.stopHook()
	}
	if a.gate != nil && a.gate.meeting == a {
		delete(w.gates, a.gate.ticket.Gate)
	}
}

func (a *admission) log(event string, cause error) {
	peer := zap.Skip()
	if addr := a.attr.RemoteAddr; addr != nil {
		peer = zap.Stringer("peer", addr)
	}
	a.lane.worker.cfg.log.Info(event, peer, zap.String("transport", a.lane.resource.name), zap.Error(cause))
}

// greeting returns what w says of itself in every handshake.
func (w *Worker) greeting(nonce ticket.Token) wire.Greeting {
	return wire.Greeting{GreetingFields: wire.GreetingFields{Worker: w.id, Window: w.cfg.window, MaxAM: w.cfg.maxAM, Timeout: w.cfg.timeout, Nonce: nonce}}
}
