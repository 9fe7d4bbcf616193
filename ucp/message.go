package ucp

import (
	"context"
	"net"
)

// Probe claims a message, so that the caller can size a buffer for it.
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
	r := w.post(kindProbe, e, m, nil)
	w.await(ctx, r)
	claimed := r.arrival
	info, err := w.collect(ctx, r)
	if err != nil {
		return nil, err
	}
	return &Message{info: info, arrival: claimed}, nil
}

// Message is claimed and not yet placed. It counts against MaxUnexpected until it
// is received or discarded.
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
	e := m.info.From
	if err := ctx.Err(); err != nil {
		return m.info, opError("recv", e, err)
	}
	w := e.worker
	w.engine.Lock()
	defer w.engine.Unlock()
	switch {
	case e.closed:
		m.discard()
		return m.info, opError("recv", e, net.ErrClosed)
	case m.arrival == nil:
		return m.info, opError("recv", e, errConsumed)
	}
	r, a := w.newRequest(kindRecv, e, b), m.arrival
	m.arrival = nil
	a.handTo(r)
	return w.collect(ctx, r)
}

// Discard drops the message, and its sender succeeds. After Recv it does nothing.
func (m *Message) Discard() {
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
