package soft

import (
	"errors"
	"fmt"

	"github.com/weft/weft/internal/limit"
	"github.com/weft/weft/uct"
)

// stage is how far an admission has come. From asking on, sends are refused.
type stage uint8

const (
	unasked  stage = iota
	admitted       // the peer accepted, and has not been notified
	granted        // we accepted, and have not been notified
	finished
	asking
	asked
	rejecting
)

// session is an endpoint's admission and its disconnection.
type session struct {
	stage                  stage
	private                []byte // what has come of the peer's
	disconnected, peerLeft bool
}

// step moves the admission on, and sends private data in as many messages as it takes.
func (e *Endpoint) step(name string, from, to stage, op Op, private []byte) error {
	if e.err != nil {
		return e.err
	}
	if err := limit.Size(e.iface.name, len(private), uct.MaxPrivate); err != nil {
		return err
	}
	if e.stage != from || e.disconnected {
		return fmt.Errorf("%s: %s is out of turn", e.iface.name, name)
	}
	e.stage, e.unflushedMessages = to, true
	m := Message{Op: op, A: uint64(len(private))}
	for first := true; first || len(private) > 0; first = false {
		n := min(len(private), e.iface.maxData)
		e.Post(m, private[:n])
		private = private[n:]
	}
	e.schedule() // for the sends that waited
	return nil
}

func (e *Endpoint) request(private []byte) error {
	if e.inner.Request != nil && e.err == nil {
		return e.inner.Request(private)
	}
	return e.step("Request", unasked, asking, opRequest, private)
}

func (e *Endpoint) accept(private []byte) error {
	if e.inner.Accept != nil && e.err == nil {
		err := e.inner.Accept(private)
		e.schedule() // for the sends that waited
		return err
	}
	return e.step("Accept", asked, granted, opAccept, private)
}

func (e *Endpoint) reject(private []byte) error {
	if e.inner.Reject != nil && e.err == nil {
		return e.inner.Reject(private)
	}
	return e.step("Reject", asked, rejecting, opReject, private)
}

func (e *Endpoint) notify() error {
	if e.inner.Notify != nil && e.err == nil {
		return e.inner.Notify()
	}
	return e.step("Notify", admitted, finished, opNotify, nil)
}

func (e *Endpoint) disconnect() error {
	if err := e.admit(); err != nil {
		return err
	}
	if e.inner.Disconnect == nil {
		e.Post(Message{Op: opDisconnect}, nil)
	} else if err := e.sent(e.inner.Disconnect()); err != nil {
		return err
	}
	e.disconnected, e.unflushedMessages = true, true
	return nil
}

// OnRequested passes a request to the owner, or accepts it.
func (e *Endpoint) OnRequested(private []byte) {
	if e.Up.Requested != nil {
		e.Up.Requested(private)
	} else {
		_ = e.accept(nil) // it is in turn, and a failure is reported by Fail
	}
}

func (e *Endpoint) onSession(m *Message, data []byte) error {
	switch {
	case m.Op == opDisconnect && !e.peerLeft:
		if e.peerLeft = true; e.Up.Disconnected != nil {
			e.Up.Disconnected()
		}
	case m.Op == opNotify && e.stage == granted:
		if e.stage = finished; e.Up.Notified != nil {
			e.Up.Notified()
		}
	case m.Op == opRequest && e.stage == unasked, (m.Op == opAccept || m.Op == opReject) && e.stage == asking:
		return e.onPrivate(m, data)
	default:
		return fmt.Errorf("connection message %d is out of turn", m.Op)
	}
	return nil
}

func (e *Endpoint) onPrivate(m *Message, data []byte) error {
	size := uint64(len(e.private) + len(data))
	if m.A > uct.MaxPrivate || size > m.A {
		return errors.New("private data is longer than announced or allowed")
	}
	if e.private = append(e.private, data...); size < m.A {
		return nil
	}
	private := e.private
	e.private = nil
	switch m.Op {
	case opRequest:
		e.stage = asked
		e.OnRequested(private)
	case opAccept:
		if e.stage = admitted; e.Up.Accepted != nil {
			e.Up.Accepted(private)
		}
	default:
		e.hangUp(fmt.Errorf("%s: %w", e.iface.name, &uct.RejectedError{Private: private}))
	}
	return nil
}
