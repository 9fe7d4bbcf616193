package ucp

import (
	"context"
	"net"
)

// Probe waits for a message from this peer whose tag m selects, and claims it, so that the
// caller can size a buffer for it. No other receive gets it.
func (e *Endpoint) Probe(ctx context.Context, m Match) (*Message, error) {
	return e.worker.probe(ctx, e, m)
}

// Probe claims a message from any peer.
func (w *Worker) Probe(ctx context.Context, m Match) (*Message, error) { return w.probe(ctx, nil, m) }

func (w *Worker) probe(ctx context.Context, e *Endpoint, m Match) (*Message, error) {
	if err := ctx.Err(); err != nil {
		return nil, opError("probe", e, err)
	}
	w.engine.Lock()
	defer w.engine.Unlock()
	r := w.newRequest(kindProbe, e, nil)
	w.match(r, m)
	w.await(ctx, r)
	return r.claim()
}

// TryProbe is a Probe that makes progress once, and returns nil if no message is there.
func (e *Endpoint) TryProbe(m Match) (*Message, error) { return e.worker.tryProbe(e, m) }

// TryProbe is a Probe that makes progress once, and returns nil if no message is there.
func (w *Worker) TryProbe(m Match) (*Message, error) { return w.tryProbe(nil, m) }

func (w *Worker) tryProbe(e *Endpoint, m Match) (*Message, error) {
	w.engine.Lock()
	defer w.engine.Unlock()
	r := w.newRequest(kindProbe, e, nil)
	w.match(r, m)
	if !r.waiter.Done() {
		w.endBatches(true)
		w.engine.Poll()
	}
	if r.waiter.Done() {
		return r.claim()
	}
	w.cancelRecv(r, nil)
	w.recycle(r)
	return nil, nil
}

// claim exchanges a finished probe for its message.
func (r *request) claim() (*Message, error) {
	claimed := r.arrival
	info, err := r.result()
	if r.retire(); err != nil {
		return nil, err
	}
	return &Message{info: info, arrival: claimed}, nil
}

// Message is a message that a Probe, a RecvOrHold or a [HeaderHandler] has claimed, and whose
// data is in no buffer of the caller's yet. It counts against MaxUnexpected until it is
// received or discarded, unless a cancelled RecvOrHold has left it.
type Message struct {
	_       [0]func()
	info    Info
	arrival *arrival // nil once received or discarded
}

// Info gives the message's sender, tag and size.
func (m *Message) Info() Info { return m.info }

// Recv places the message in b, as [Endpoint.Recv] does. If ctx has already ended,
// the message stays claimed.
func (m *Message) Recv(ctx context.Context, b []byte) (Info, error) {
	if err := ctx.Err(); err != nil {
		return m.info, opError("recv", m.info.From, err)
	}
	if m.info.From == nil {
		return Info{}, opError("recv", nil, errConsumed)
	}
	return m.StartRecv(b).Wait(ctx)
}

// StartRecv starts a Recv. b is the library's until the request has finished. m must not be the
// zero Message.
func (m *Message) StartRecv(b []byte) Request {
	e := m.info.From
	e.engine.Lock()
	defer e.engine.Unlock()
	r, a := e.worker.newRequest(kindRecv, e, b), m.arrival
	switch r.info = m.info; {
	case e.closed:
		m.discard()
		r.finish(net.ErrClosed)
	case a == nil:
		r.finish(errConsumed)
	default:
		m.arrival = nil
		a.handTo(r)
	}
	return Request{op: r, gen: r.gen, size: noSize}
}

// Discard drops the message, and its sender succeeds. After Recv it does nothing.
func (m *Message) Discard() {
	if m.info.From == nil { // the zero Message
		return
	}
	w := m.info.From.worker
	w.engine.Lock()
	defer w.engine.Unlock()
	m.discard()
}

func (m *Message) discard() {
	if m.arrival != nil {
		m.arrival.discard()
		m.arrival = nil
	}
}
