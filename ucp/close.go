package ucp

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net"
	"slices"

	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/wire"
)

// closer is how far an endpoint is towards its end.
//
// The side that closes sends Close behind all its completed sends, and keeps
// reading until the peer answers; only then does it drop the lane, so no reset can
// overtake its data. The side that answers keeps its lane until that happens.
type closer struct {
	closed     bool               // by the user
	peerClosed bool               // the peer's Close has come
	sentClose  bool               // ours is queued or gone
	cutShort   bool               // the peer's end failed unfinished sends
	draining   int                // calls of Shutdown that refuse new operations
	closing    list.List[request] // shutdowns that wait for the answer to our Close
}

// Done is closed when either side closes or the peer is lost. Messages that had
// arrived can still be received.
func (e *Endpoint) Done() <-chan struct{} { return e.done }

// Err says why Done was closed, and is nil before.
func (e *Endpoint) Err() error {
	select {
	case <-e.done: // e.err was set before, and never changes
		return opError("endpoint", e, e.err)
	default:
		return nil
	}
}

// Close returns at once, fails what is pending, and closes e's Remotes and Messages.
// It drops e's unreceived messages, unhandled active messages and uncollected notices.
// Completed sends are delivered in the background while the worker lives. It may be called
// again, and is needed even after Done.
func (e *Endpoint) Close() error {
	e.worker.engine.Lock()
	defer e.worker.engine.Unlock()
	e.close()
	return nil
}

// Shutdown refuses new operations, flushes and closes. Nil means that the peer's
// worker has everything, the close included, so this process may exit. If ctx ends
// before the flush does, the endpoint stays open and takes operations again.
func (e *Endpoint) Shutdown(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return opError("shutdown", e, err)
	}
	w := e.worker
	w.engine.Lock()
	defer w.engine.Unlock()
	if e.closed {
		return opError("shutdown", e, net.ErrClosed)
	}
	r := e.startShutdown()
	if w.await(ctx, r); !r.cancelled {
		e.close() // it is, unless the peer's end came first
	}
	_, err := w.collect(ctx, r)
	return err
}

// startShutdown also serves to wait for the peer's answer to an earlier Close.
func (e *Endpoint) startShutdown() *request {
	e.hinder()
	e.draining++
	if e.err == nil {
		return e.startFlush(kindShutdown)
	}
	e.close()
	if !e.sentClose || e.lane.closed {
		return e.worker.failed(kindShutdown, e, e.err)
	}
	return e.awaitParting()
}

// awaitParting returns a request that finishes when e's lane closes.
func (e *Endpoint) awaitParting() *request {
	r := e.worker.newRequest(kindShutdown, e, nil)
	r.moveTo(&e.closing)
	return r
}

func (e *Endpoint) close() {
	if e.closed {
		return
	}
	if e.closed = true; e.worker.lastHeard == e {
		e.worker.lastHeard = nil
	}
	if e.err == nil {
		whole := e.arrived - uint64(len(e.incoming))
		e.end(net.ErrClosed)
		e.sentClose = true
		e.lane.post(wire.IDClose, whole, nil)
	}
	e.dropUnexpected()
	e.dropActives()
	e.dropNotices()
	e.retire()
}

// onClose takes the peer's Close, which says how many of our messages it had.
func (e *Endpoint) onClose(whole uint64) error {
	if e.peerClosed {
		return errors.New("the peer closed twice")
	}
	e.peerClosed = true
	e.lane.post(wire.IDCloseAck, 0, nil)
	e.takeBackAll() // the transport may not have noticed yet that it is done with one
	if whole == e.envelopes && e.unfinished.Len() == 0 {
		// It will answer no flush now, but this says the same.
		e.acked = max(e.acked, e.needed)
		for r := e.flushing.Front(); r != nil; r = e.flushing.Front() {
			r.finish(nil)
		}
	}
	e.end(ErrPeerClosed)
	return nil
}

func (e *Endpoint) onCloseAck() error {
	if !e.sentClose {
		return errors.New("the peer answered a close that was not sent")
	}
	if !e.peerClosed { // otherwise it dropped what came after its own Close
		e.acked = max(e.acked, e.needed)
	} else {
		e.lane.retry() // the Closes crossed, and our answer may not have gone yet
	}
	e.dropLane(nil)
	return nil
}

// lose ends e, if it has not ended, because its lane is of no more use.
func (e *Endpoint) lose(cause error) {
	if e.lane.closed {
		return
	}
	err := fmt.Errorf("%w: %w", ErrPeerLost, cause)
	if e.err == nil {
		for h := range e.worker.lineage {
			h.lost++
		}
	}
	e.end(err)
	if e.peerClosed {
		err = nil
	} else if cause == net.ErrClosed { // it is Worker.Close that has given up
		err = cause
	}
	e.dropLane(err)
}

// dropLane closes the lane, and gives err to the shutdowns that were waiting.
func (e *Endpoint) dropLane(err error) {
	for _, l := range e.lanes {
		l.close()
	}
	for r := e.closing.Front(); r != nil; r = e.closing.Front() {
		r.finish(err)
	}
	e.retire()
}

func (e *Endpoint) retire() {
	if !e.closed || !e.lane.closed || !e.inWorker.Linked() {
		return
	}
	e.worker.endpoints.Remove(&e.inWorker)
	var sum totals
	sum.add(e)
	for h := range e.worker.lineage {
		h.retired.merge(&sum)
	}
}

// end fails everything that is pending with cause, unless e has ended before.
// Messages that have arrived whole stay.
func (e *Endpoint) end(cause error) {
	if e.err != nil {
		return
	}
	w := e.worker
	e.takeBackAll() // first, for it completes those of which only the last piece was out
	e.hinder()
	e.err = cause
	e.logEnded()
	close(e.done)
	e.lane.live = nil
	w.pulseWithin(w.partingLimit() / checksPerTimeout)
	w.short.Remove(&e.inShort)
	for a := range byNumber(e.incoming) {
		a.cutOff()
	}
	e.dropDetached()
	w.failPosted(&e.tags, e.endOfMessages())
	for r := e.flushing.Front(); r != nil; r = e.flushing.Front() {
		r.finish(cause)
	}
	for r := e.unfinished.Front(); r != nil; r = e.unfinished.Front() {
		if r.kind.outgoing() {
			e.cutShort = e.cutShort || !e.closed && r.kind != kindDrain
			if e.takeBack(r) {
				e.complete(r, cause)
			}
		} else {
			e.unfinished.Remove(&r.inOrder)
			r.finish(cause)
		}
	}
	e.noteStall()
}

// byNumber yields transfers in a repeatable order, apart from those deleted meanwhile.
func byNumber[T any](transfers map[uint32]*T) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for _, number := range slices.Sorted(maps.Keys(transfers)) {
			if t := transfers[number]; t != nil && !yield(t) {
				return
			}
		}
	}
}
