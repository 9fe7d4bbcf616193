package ucp

import (
	"context"
	"fmt"

	"github.com/weft/weft/internal/credit"
	"github.com/weft/weft/internal/wire"
)

// Send sends b to the peer as one message with that tag, and returns when b may be reused.
// It may wait for the matching receive. A later [Endpoint.Flush] tells that it has arrived.
func (e *Endpoint) Send(ctx context.Context, tag Tag, b []byte) error {
	if err := ctx.Err(); err != nil {
		return opError("send", e, err)
	}
	if len(b) > e.maxQuick {
		return e.send(ctx, tag, b)
	}
	return e.StartSend(tag, b).finish(ctx)
}

// StartSend starts a Send. b is the library's until the request has finished.
func (e *Endpoint) StartSend(tag Tag, b []byte) Request {
	engine, charge := e.engine, credit.Charge(len(b))
	if len(b) > e.maxQuick || !engine.TryLock() {
		return e.startSend(tag, b)
	}
	// This is the short way for a short message on a transport without batches.
	if !e.clear(charge) || e.lane.ops.AMShort(wire.IDEager, uint64(tag), b) != nil {
		engine.Unlock()
		return e.startSend(tag, b)
	}
	e.book(&e.tagged, charge)
	e.lane.ledger[sentTagged].add(len(b))
	engine.Unlock()
	return Request{size: len(b)}
}

// SendSync is a Send that returns only once a receive has taken the message, or a
// [Message] has discarded it, whatever its size.
func (e *Endpoint) SendSync(ctx context.Context, tag Tag, b []byte) error {
	return e.call(ctx, "send", func() Request { return e.StartSendSync(tag, b) })
}

// StartSendSync starts a SendSync. b is the library's until the request has finished.
func (e *Endpoint) StartSendSync(tag Tag, b []byte) Request {
	e.worker.engine.Lock()
	defer e.worker.engine.Unlock()
	how := e.protocols.tagged.choose(len(b))
	how.rendezvous, how.layout = true, max(how.layout, layoutCopy)
	return e.queueTagged(e.newSend(b), tag, how).started()
}

// sendNow sends a short message if nothing stands in its way. Otherwise, the queue
// deals with it.
func (e *Endpoint) sendNow(tag Tag, b []byte) bool {
	charge := credit.Charge(len(b))
	sent := len(b) <= e.protocols.maxShort && e.clear(charge) && !e.lane.lendsNow(len(b)) &&
		e.lane.ops.AMShort(wire.IDEager, uint64(tag), b) == nil
	if sent {
		e.book(&e.tagged, charge)
		e.lane.ledger[sentTagged].add(len(b))
	}
	return sent
}

// clear reports whether a tagged envelope of that charge may go ahead of the queue.
func (e *Endpoint) clear(charge int64) bool {
	return charge <= e.tagged.credit && e.tagged.waiting.Len() == 0 && e.unhindered()
}

func (e *Endpoint) send(ctx context.Context, tag Tag, b []byte) (err error) {
	w, l := e.worker, e.lane
	w.engine.Lock()
	if l.ops.BeginBatch != nil && e.err == nil {
		// Whoever wants the lock is probably sending too, and the last one out
		// makes the system call for all.
		w.owed = true
		if w.engine.Remind(); w.engine.Contended() {
			l.hold()
		}
	}
	if !e.sendNow(tag, b) {
		_, err = w.collect(ctx, e.queueTagged(e.newSend(b), tag, e.protocols.tagged.choose(len(b))))
	}
	w.engine.Unlock()
	return err
}

func (e *Endpoint) startSend(tag Tag, b []byte) (req Request) {
	e.engine.Lock()
	if req = e.lane.pace(len(b)); e.sendNow(tag, b) {
		e.lane.paced()
	} else {
		req = e.queueTagged(e.newSend(b), tag, e.chooseForStarted(len(b))).started()
	}
	e.engine.Unlock()
	return req
}

// chooseForStarted spares a stream its pieces, where it can. They let the two sides copy at
// once, which messages that follow each other with no answer between do anyway.
func (e *Endpoint) chooseForStarted(size int) protocol {
	how := e.protocols.tagged.choose(size)
	if how.layout == layoutCopy && !how.rendezvous && !how.aside && size <= e.protocols.maxStreamed {
		if e.streamedAt == e.arrived+1 {
			how.layout = layoutShort
		}
		e.streamedAt = e.arrived + 1
	}
	return how
}

func (e *Endpoint) newSend(b []byte) *request {
	r := e.worker.newRequest(kindSend, e, b)
	r.size = len(b)
	return r
}

func (e *Endpoint) queueTagged(r *request, tag Tag, how protocol) *request {
	r.channel, r.word, r.protocol = &e.tagged, uint64(tag), how
	return e.submit(r, checkSize(r.size))
}

func checkSize(size int) error {
	if size > wire.MaxSize {
		return fmt.Errorf("%w: %d bytes, where %d are allowed", ErrTooLarge, size, wire.MaxSize)
	}
	return nil
}

// sendTagged sends the envelopes that have credit. If one has none, onCredit schedules the lane.
func (e *Endpoint) sendTagged() error {
	c := &e.tagged
	for r := c.waiting.Front(); r != nil && c.hasTurn(e.lane); r = c.waiting.Front() {
		charge, short := chargeOf(r.size, r.protocol.rendezvous), r.protocol.layout == layoutShort
		if charge > c.credit {
			break
		}
		if err := e.sendEnvelope(r, wire.IDEager, nil, charge); err != nil {
			return err
		}
		c.spent += chargeOf(r.size, !short)
	}
	return nil
}

func chargeOf(size int, offered bool) int64 {
	if offered {
		return credit.Charge(0)
	}
	return credit.Charge(size)
}
