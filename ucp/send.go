package ucp

import (
	"context"
	"fmt"
	"time"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/credit"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/wire"
)

// sender is an endpoint's outgoing side.
type sender struct {
	credit, window int64  // what is left of the peer's MaxUnexpected, and all of it
	envelopes      uint64 // sent so far
	maxQuick       int    // the most that sendQuickly takes; it never changes

	unfinished list.List[request] // sends and flushes, in the order started
	waiting    list.List[request] // sends whose envelope has yet to go
	transfers
}

// Send returns when b may be reused. It may wait for the matching receive.
func (e *Endpoint) Send(ctx context.Context, tag Tag, b []byte) error {
	if err := ctx.Err(); err != nil {
		return opError("send", e, err)
	}
	if e.sendQuickly(tag, b) {
		return nil
	}
	return e.send(ctx, tag, b)
}

// StartSend starts a Send. b is the library's until the request has finished.
func (e *Endpoint) StartSend(tag Tag, b []byte) Request {
	if e.sendQuickly(tag, b) {
		return Request{size: len(b)}
	}
	return e.startSend(tag, b)
}

// sendQuickly is the short way for a short message on a transport without batches.
func (e *Endpoint) sendQuickly(tag Tag, b []byte) bool {
	if len(b) > e.maxQuick {
		return false
	}
	engine, charge := &e.worker.engine, credit.Charge(len(b))
	engine.Lock()
	sent := e.clear(charge) && e.lane.ops.AMShort(wire.IDEager, uint64(tag), b) == nil
	if sent {
		e.book(charge)
	}
	engine.Unlock()
	return sent
}

// sendNow sends a short message if nothing stands in its way. Otherwise, the queue
// deals with it.
func (e *Endpoint) sendNow(tag Tag, b []byte) bool {
	charge := credit.Charge(len(b))
	sent := len(b) <= e.protocols.maxShort && e.clear(charge) && e.lane.ops.AMShort(wire.IDEager, uint64(tag), b) == nil
	if sent {
		e.book(charge)
	}
	return sent
}

// clear reports whether an envelope of that charge may go ahead of the queue.
func (e *Endpoint) clear(charge int64) bool {
	return charge <= e.credit && e.waiting.Len()|e.draining == 0 && e.lane.live != nil && !e.lane.greeting
}

// book records a short message as sent.
func (e *Endpoint) book(charge int64) {
	e.credit -= charge
	e.envelopes++
	e.noteCompleted()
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
		_, err = w.collect(ctx, e.queueSend(tag, b))
	}
	w.engine.Unlock()
	return err
}

// burstGap is the pause after which a started send leaves at once, instead of
// waiting to share a system call with those that follow.
const burstGap = 20 * time.Microsecond

func (e *Endpoint) startSend(tag Tag, b []byte) Request {
	w, l := e.worker, e.lane
	w.engine.Lock()
	req, alone := Request{size: len(b)}, false
	if l.ops.BeginBatch != nil && e.err == nil {
		if alone = !l.inHeld.Linked() && time.Since(l.lastBatch) > burstGap; !alone {
			l.hold()
			req.op, req.gen = &l.batch, l.batch.gen
		}
	}
	if !e.sendNow(tag, b) {
		req.op = e.queueSend(tag, b)
		req.gen = req.op.gen
	} else if alone {
		l.lastBatch = time.Now()
	}
	w.engine.Unlock()
	return req
}

func (e *Endpoint) queueSend(tag Tag, b []byte) *request {
	if err := e.sendRefusal(); err != nil {
		return e.worker.failed(kindSend, e, err)
	}
	r := e.worker.newRequest(kindSend, e, b)
	r.tag, r.protocol, r.stage = tag, e.protocols.choose(len(b)), stageWaiting
	e.unfinished.PushBack(&r.inOrder, r)
	r.moveTo(&e.waiting)
	e.lane.schedule()
	return r
}

// sendQueued sends upkeep, then envelopes, then a share of the pieces, so that a
// small message never waits behind more than the pieces already on their way.
func (e *Endpoint) sendQueued() error {
	if e.err != nil {
		return nil
	}
	if err := e.sendUpkeep(); err != nil {
		return err
	}
	for r := e.waiting.Front(); r != nil; r = e.waiting.Front() {
		charge := chargeOf(len(r.buf), r.protocol.rendezvous)
		if charge > e.credit {
			break // onCredit schedules the lane
		}
		if err := e.sendEnvelope(r); err != nil {
			return err
		}
		e.credit -= charge
		e.envelopes++
	}
	return e.sendPieces()
}

func (e *Endpoint) sendEnvelope(r *request) error {
	if r.protocol.layout != layoutShort {
		return e.announce(r)
	}
	err := e.lane.send(wire.IDEager, uint64(r.tag), r.buf)
	if err == nil {
		e.finishSend(r, nil)
	}
	return err
}

// finishSend completes r, whose buffer the transport does not hold.
func (e *Endpoint) finishSend(r *request, err error) {
	if r.stage != stageWaiting {
		delete(e.outgoing, r.number)
	}
	if err == nil {
		r.info = Info{N: len(r.buf), Size: len(r.buf)}
		e.noteCompleted()
	}
	e.unfinished.Remove(&r.inOrder)
	r.finish(err)
	if err == nil && !r.waited {
		e.worker.recycle(r)
	}
	e.advanceFlushes()
}

func (e *Endpoint) cancelSend(r *request, cause error) {
	if !e.takeBack(r) {
		return
	}
	if r.stage != stageWaiting {
		e.lane.post(wire.IDAbort, uint64(r.number), nil)
	}
	e.finishSend(r, cause)
	e.lane.schedule() // a smaller send behind it may have credit enough
}

func (e *Endpoint) onCredit(amount uint64, _ []byte) error {
	if amount > uint64(e.window-e.credit) {
		return fmt.Errorf("the peer gave back %d bytes of credit, and had taken %d", amount, e.window-e.credit)
	}
	if e.credit += int64(amount); e.waiting.Len() > 0 {
		e.lane.schedule()
	}
	return nil
}

// latest is a control message that supersedes earlier ones of its kind. It takes
// no queue, so a peer that never reads cannot make them pile up.
type latest struct {
	id     am.ID
	header uint64
	owed   bool
}

func (e *Endpoint) owe(u *latest, id am.ID, header uint64) {
	*u = latest{id, header, true}
	e.lane.schedule()
}

func (e *Endpoint) sendUpkeep() error {
	l := e.lane
	if e.owesCredit {
		if err := l.send(wire.IDCredit, uint64(e.account.Freed()), nil); err != nil {
			return err
		}
		e.account.Returned()
		e.owesCredit = false
	}
	for _, u := range [...]*latest{&e.flushAck, &e.flush, &e.ping} {
		if u.owed {
			if err := l.send(u.id, u.header, nil); err != nil {
				return err
			}
			u.owed = false
		}
	}
	return nil
}
