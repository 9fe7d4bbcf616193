package ucp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/ticket"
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
	met     uct.EndpointAttr // for the endpoint, as is skipped
	skipped []Skipped
}

// greet connects by way of connect, and returns once the listener has answered
// the Hello. gate is zero for a host:port. Patience of zero is endless.
func (w *Worker) greet(ctx context.Context, r *resource, gate ticket.Token, patience time.Duration, connect func(uct.Upcalls) (uct.EndpointOps, error)) (*attempt, error) {
	if w.closed {
		return nil, net.ErrClosed
	}
	a := &attempt{nonce: ticket.NewToken()}
	a.lane = w.newLane(r, a)
	w.attempts.PushBack(&a.link, a)
	var err error
	if a.lane.ops, err = connect(a.lane.upcalls()); err != nil {
		a.fail(err)
		return nil, err
	}
	w.engine.Stir()
	hello := w.greeting(a.nonce)
	hello.Gate = gate
	a.lane.post(wire.IDHello, wire.Magic, hello.Bytes())
	if err := a.expect(ctx, wire.IDWelcome, patience); err != nil {
		return nil, err
	}
	return a, nil
}

// confirm finishes the handshake, and returns the endpoint.
func (a *attempt) confirm(ctx context.Context, t ticket.Ticket, patience time.Duration) (*Endpoint, error) {
	for _, s := range a.skipped[:min(len(a.skipped), wire.MaxSkips)] {
		a.lane.post(wire.IDSkip, 0, wire.Skip{Transport: s.Transport, Device: s.Device, Reason: s.Reason.Error()}.Bytes())
	}
	proof := t.Proof(ticket.Dialer, a.nonce, a.welcome.Nonce)
	a.lane.post(wire.IDConfirm, 0, proof[:])
	if err := a.expect(ctx, wire.IDReady, patience); err != nil {
		return nil, err
	}
	return a.lane.endpoint, nil
}

// expect waits for an answer. After an error the attempt has ended.
func (a *attempt) expect(ctx context.Context, id am.ID, patience time.Duration) error {
	if a.err != nil {
		return a.err
	}
	limited := ctx
	if patience > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	w := a.lane.worker
	r := w.newRequest(kindDial, nil, nil)
	a.expects, a.step = id, r
	w.await(limited, r)
	a.expects, a.step = 0, nil
	if r.cancelled {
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
	case id != a.expects || id == 0:
		return fmt.Errorf("message %d has no place in the handshake", id)
	case id == wire.IDWelcome:
		if a.welcome, err = wire.ParseGreeting(header, data); err != nil {
			return err
		}
	default:
		// The peer's first messages may be right behind this one.
		w := a.lane.worker
		w.attempts.Remove(&a.link)
		w.newEndpoint(a.lane, a.welcome.GreetingFields, a.met, a.skipped)
	}
	a.wake()
	return nil
}

func (a *attempt) wake() {
	if a.expects != 0 {
		a.expects = 0
		a.step.finish(nil)
	}
}

func (a *attempt) fail(cause error) {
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
	return errors.New("the peer does not allow it")
}
