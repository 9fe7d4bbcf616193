package ucp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/ticket"
	"github.com/weft/weft/internal/tunnel"
	"github.com/weft/weft/internal/wire"
	"github.com/weft/weft/uct"
)

// attempt is the dialing side of a handshake. Its methods need the worker's lock,
// and release it while they wait.
type attempt struct {
	lane    *lane
	nonce   ticket.Token
	expects am.ID    // the answer that is due; zero if none is
	step    *request // waits for it
	err     error    // why the attempt failed
	link    list.Link[attempt]
	welcome wire.Greeting
	bit     uint64 // that names it, if it is for a further lane

	// These are for the endpoint.
	met     uct.EndpointAttr
	skipped []Skipped
	payload []byte
	rails   []*attempt
}

// connector is a transport's Connect or Dial, to some address.
type connector func(uct.Upcalls) (uct.EndpointOps, error)

// startGreeting connects, and says Hello with the gate of d's ticket, which is zero until
// the workers have met at a host:port.
func (d *dial) startGreeting(r *resource, connect connector) *attempt {
	w := d.worker
	if w.closed {
		return &attempt{err: net.ErrClosed}
	}
	a := &attempt{nonce: ticket.NewToken()}
	a.lane = w.newLane(r, a)
	w.attempts.PushBack(&a.link, a)
	up := a.lane.upcalls()
	up.ClientTLS = d.tls
	var err error
	if a.lane.ops, err = connect(up); err != nil {
		a.fail(err)
		return a
	}
	w.engine.Stir()
	hello := w.greeting(a.nonce)
	hello.Gate, a.expects = d.ticket.Gate, wire.IDWelcome
	a.afterTLS(d.tls, func() { a.lane.post(wire.IDHello, wire.Magic, hello.Bytes()) })
	return a
}

// greet is startGreeting, and returns once the listener has answered.
func (d *dial) greet(ctx context.Context, r *resource, patience time.Duration, connect connector) (*attempt, error) {
	a := d.startGreeting(r, connect)
	return a, a.await(ctx, patience)
}

// confirm finishes the handshake, and returns the endpoint.
func (a *attempt) confirm(ctx context.Context, t ticket.Ticket, patience time.Duration) (*Endpoint, error) {
	for _, s := range a.skipped[:min(len(a.skipped), wire.MaxSkips)] {
		a.lane.post(wire.IDSkip, 0, wire.Skip{Transport: s.Transport, Device: s.Device, Reason: s.Reason.Error()}.Bytes())
	}
	for piece := range slices.Chunk(a.payload, a.lane.resource.attr.AM.Short) {
		a.lane.post(wire.IDPayload, 0, piece)
	}
	proof := t.Proof(ticket.Dialer, a.nonce, a.welcome.Nonce)
	kept := uint64(0)
	for _, r := range a.rails {
		kept |= r.bit
	}
	a.lane.proven = true // the listener may ask for memory by a way that overtakes its Ready
	a.ask(wire.IDConfirm, kept, proof[:], wire.IDReady)
	if err := a.await(ctx, patience); err != nil {
		for _, r := range a.rails {
			r.fail(err)
		}
		return nil, err
	}
	return a.lane.endpoint, nil
}

func (a *attempt) ask(id am.ID, header uint64, data []byte, answer am.ID) {
	a.lane.post(id, header, data)
	a.expects = answer
}

// await waits for the answer that is due. After an error the attempt has ended. Patience
// of zero is endless.
func (a *attempt) await(ctx context.Context, patience time.Duration) error {
	if patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	return a.awaitUnder(ctx, patience)
}

// awaitUnder is await with a context that patience already limits.
func (a *attempt) awaitUnder(ctx context.Context, patience time.Duration) error {
	if a.err != nil || a.expects == 0 {
		return a.err
	}
	w := a.lane.worker
	r := w.newRequest(kindDial, nil, nil)
	a.step = r
	w.await(ctx, r)
	if a.step = nil; r.cancelled {
		a.fail(fmt.Errorf("no answer within %v", patience)) // Dial reports ctx's own end
	}
	return a.err
}

func (a *attempt) receive(id am.ID, header uint64, data []byte) (err error) {
	switch {
	case id == wire.IDReject && wire.Refusal(header) == wire.NotListened:
		a.fail(errors.New(wire.ParseText(data)))
		return nil
	case id == wire.IDReject:
		a.fail(fmt.Errorf("%w: %s", ErrRejected, wire.ParseText(data)))
		return nil
	case id == wire.IDSecure && a.expects == wire.IDWelcome:
		return a.lane.feedTLS(data)
	case a.lane.unauthenticated():
		return errors.New("the listener answered without TLS")
	case id != a.expects || id == 0:
		return fmt.Errorf("message %d has no place in the handshake", id)
	case id == wire.IDWelcome:
		if a.welcome, err = wire.ParseGreeting(header, data); err != nil {
			return err
		}
	case a.bit == 0:
		a.establish(header) // the peer's first messages may be right behind this one
	}
	a.wake()
	return nil
}

// establish makes the endpoint, with the further lanes that the listener has kept.
func (a *attempt) establish(kept uint64) {
	w, lanes := a.lane.worker, []*lane{a.lane}
	for _, r := range a.rails {
		switch {
		case kept&r.bit == 0:
			r.fail(errors.New("it failed during the handshake"))
			a.skipped = addSkip(a.skipped, Skipped{Transport: r.lane.resource.name, Reason: r.err})
		case r.err != nil: // the listener counts on it
			a.fail(r.err)
			return
		default:
			lanes = append(lanes, r.lane)
		}
	}
	for _, r := range append(a.rails, a) {
		w.attempts.Remove(&r.link)
	}
	w.newEndpoint(lanes, a.welcome.GreetingFields, a.met, a.skipped).payload = a.payload
}

func (a *attempt) wake() {
	if a.expects = 0; a.step != nil && !a.step.waiter.Done() {
		a.step.finish(nil)
	}
}

func (a *attempt) fail(cause error) {
	if _, refused := errors.AsType[*uct.RejectedError](cause); refused || tunnel.Refused(cause) {
		cause = fmt.Errorf("%w: %w", ErrRejected, cause)
	}
	if a.err == nil {
		a.err = cause
	}
	a.lane.worker.attempts.Remove(&a.link)
	a.lane.close()
	a.wake()
}

// barred returns why either side will have no data on this connection, or nil.
func (a *attempt) barred() error {
	if err := a.lane.barred(); err != nil || a.welcome.Carries {
		return err
	}
	return notOffered.because(errors.New("the peer does not allow it"))
}
