package ucp

import (
	"context"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/wire"
	"github.com/weft/weft/uct"
)

// sender is an endpoint's outgoing side: its sends and remote accesses, from their start
// to their end.
type sender struct {
	envelopes  uint64 // sent so far
	streamedAt uint64 // one more than had arrived at the last send that could have gone whole
	maxQuick   int    // the most that StartSend's short way takes; it never changes
	maxQuickAM int    // likewise, for StartSendAM

	unfinished list.List[request] // those and the flushes, in the order started
	fencer
	transfers
}

type stage uint8

const (
	stageWaiting stage = iota // behind a fence, or its envelope has not gone
	stageOffered              // the receiver has yet to pull
	stageFlowing
	stageAccessing
)

// outbound is the part of a request that a send or an access uses.
type outbound struct {
	channel  *channel // for its envelope; nil if it has none
	word     uint64   // the envelope's header
	protocol protocol
	stage    stage
	number   uint32
	piece    int            // bytes in each
	offset   int            // of the next one
	loans    uct.Completion // pieces that transports hold
	header   []byte         // an active message's
	access
}

// call is X for a StartX whose result is only an error.
func (e *Endpoint) call(ctx context.Context, op string, start func() Request) error {
	if err := ctx.Err(); err != nil {
		return opError(op, e, err)
	}
	_, err := start().Wait(ctx)
	return err
}

// unhindered reports whether an operation may take a short way, past the queues.
func (e *Endpoint) unhindered() bool {
	return e.held.Len()|e.draining == 0 && e.lane.live != nil && !e.lane.greeting
}

// book records an envelope as sent.
func (e *Endpoint) book(c *channel, charge int64) {
	c.credit -= charge
	e.envelopes++
	e.noteCompleted()
}

// submit starts r, unless e refuses it or it has a flaw.
func (e *Endpoint) submit(r *request, flaw error) *request {
	if err := e.sendRefusal(); err != nil {
		flaw = err
	}
	if flaw != nil {
		r.header, r.access = nil, access{}
		r.finish(flaw)
		return r
	}
	r.stage, r.offset, r.loans.Err = stageWaiting, 0, nil
	if e.unfinished.PushBack(&r.inOrder, r); e.held.Len() > 0 {
		r.moveTo(&e.held)
	} else {
		e.release(r)
	}
	return r
}

// release lets r go ahead, with no fence before it.
func (e *Endpoint) release(r *request) {
	if r.kind != kindSend {
		e.startAccess(r)
		return
	}
	r.moveTo(&r.channel.waiting)
	e.lane.schedule()
}

// sendQueued sends upkeep and notices, and then gives a turn to each kind of envelope and to the
// pieces. So a small message waits behind little more than the pieces already on their way.
func (e *Endpoint) sendQueued(l *lane) (err error) {
	if e.err != nil {
		return nil
	}
	if l == e.lane {
		if err = e.sendUpkeep(); err == nil {
			err = e.sendNotices() // first: a fence may have let messages go with the same put
		}
		if err == nil {
			err = e.sendTagged()
		}
		if err == nil {
			err = e.sendActive()
		}
	}
	if err == nil {
		err = l.ping.send(l)
	}
	sent := e.worker.sent
	for _, rt := range l.routes {
		if err == nil {
			err = e.sendPieces(l, rt)
		}
	}
	if l == e.lane && (err == nil || e.worker.sent != sent) { // the round is over
		e.tagged.spent, e.active.spent = 0, 0
	}
	return err
}

// sendEnvelope sends r's, with lead before its data. eager is the first of the three ids
// of its kind.
func (e *Endpoint) sendEnvelope(r *request, eager am.ID, lead []byte, charge int64) error {
	if r.protocol.layout == layoutShort && e.lane.lendsNow(r.size) {
		r.protocol.layout = layoutCopy // only a piece can be placed
	}
	if r.protocol.layout != layoutShort {
		return e.announce(r, eager, lead, charge)
	}
	err := e.lane.sendBoth(eager, r.word, lead, r.view(0, r.size))
	if err == nil {
		e.book(r.channel, charge)
		e.complete(r, nil)
	}
	return err
}

// complete finishes r, whose buffer no transport holds.
func (e *Endpoint) complete(r *request, err error) {
	switch r.stage {
	case stageOffered, stageFlowing:
		delete(e.outgoing, r.number)
		if err == nil {
			e.noteCompleted()
		}
	case stageAccessing:
		e.accessing--
	}
	if err == nil {
		r.info.N, r.info.Size = r.size, r.size
		e.tally(r)
	}
	if r.header = nil; r.kind != kindSend {
		r.access = access{}
	}
	e.unfinished.Remove(&r.inOrder)
	r.finish(err)
	if err == nil && !r.waited && r.kind.repeats() {
		e.worker.recycle(r)
	}
	if e.held.Len() > 0 {
		e.advanceFence()
	}
	e.advanceFlushes()
}

// cancelOutgoing finishes r with cause, unless giving its buffer back completes it.
func (e *Endpoint) cancelOutgoing(r *request, cause error) {
	if !e.takeBack(r) {
		return
	}
	switch r.stage {
	case stageOffered, stageFlowing:
		e.lane.post(wire.IDAbort, uint64(r.number), nil)
	case stageAccessing:
		e.outlast(r)
	}
	e.complete(r, cause)
	e.lane.schedule() // a smaller send behind it may have credit enough
}

// takeBack makes the transports let go of r's buffer. It returns false if that
// has completed r, because only its last piece was out.
func (e *Endpoint) takeBack(r *request) bool {
	if r.loans.Count == 0 {
		return true
	}
	if r.stage == stageAccessing {
		r.reclaimAccess()
		return true
	}
	for _, l := range r.protocol.route.lanes {
		if r.loans.Count > 0 {
			l.ops.Reclaim(&r.loans)
		}
	}
	return r.inOrder.Linked()
}

// lent takes the transport's answer to a call that was given r's completion.
func (r *request) lent(err error) error {
	w := r.worker
	if err == uct.ErrInProgress {
		if r.loans.Count++; r.loans.Func == nil {
			r.loans.Func = r.repaid // once in the life of a pooled request
		}
		w.engine.Stir()
	} else if err != nil {
		return err
	}
	w.sent++
	return nil
}

// repaid runs when the transports hold no more of r's buffer. A send's error is followed
// by the lane's failure, which finishes r.
func (r *request) repaid(err error) {
	switch {
	case !r.inOrder.Linked():
	case r.stage == stageAccessing:
		r.endpoint.reviewAccess(r)
	case err == nil:
		r.endpoint.reviewTransfer(r)
	}
}
