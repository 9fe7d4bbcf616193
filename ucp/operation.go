package ucp

import (
	"context"

	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/match"
	"github.com/weft/weft/internal/progress"
)

type requestKind uint8

const (
	kindSend requestKind = iota
	kindPut
	kindGet
	kindDrain // outlasts a cancelled access
	kindAtomic
	kindAttach
	kindRecv
	kindHold // a receive that turns into a probe rather than lose anything
	kindProbe
	kindFlush
	kindShutdown
	kindFence
	kindAccept
	kindDial
	kindCollect
	kindBatch
)

var opNames = [...]string{"send", "put", "get", "flush", "atomic", "attach", "recv", "recv", "probe", "flush", "shutdown", "fence", "accept", "dial", "wait", "send"}

// repeats reports whether a Request can tell of its success without the request.
func (k requestKind) repeats() bool { return k <= kindDrain }

// outgoing reports whether it is among an endpoint's unfinished sends and accesses.
func (k requestKind) outgoing() bool { return k <= kindAttach }

// request is an operation that has not finished at once.
type request struct {
	worker    *Worker // never changes, so that a stale Request can find the lock
	nextSpare *request
	gen       uint64
	serial    uint64 // the worker's seq at its start
	kind      requestKind
	waited    bool // a goroutine is in await
	cancelled bool
	elaborate bool // it has, or had, a vector, a channel or a queue
	waiter    progress.Waiter
	done      chan struct{} // made on demand

	endpoint *Endpoint // nil for a worker's own receive; the result of an accept
	buf      []byte
	info     Info
	err      error

	posted  match.Entry[request] // a receive's or probe's place, until it matches
	arrival *arrival             // what it matched

	queue   *list.List[request] // the one that inQueue is in
	inQueue list.Link[request]
	inOrder list.Link[request] // in the endpoint's unfinished sends and flushes
	size    int                // of a send, an access or a vector
	vector
	outbound

	completions *Queue
	id          uint64 // there
	mark        uint64 // the acknowledgement that a flush waits for
	lane        *lane  // a batch's
}

// failed returns a request that has finished with err.
func (w *Worker) failed(kind requestKind, e *Endpoint, err error) *request {
	r := w.newRequest(kind, e, nil)
	r.finish(err)
	return r
}

// started returns the Request for a send or an access.
func (r *request) started() Request {
	if !r.kind.repeats() {
		return Request{op: r, gen: r.gen, size: noSize}
	}
	return Request{op: r, gen: r.gen, size: r.size}
}

// moveTo puts r at the end of q, and takes it off the queue that it was in. A nil
// q only takes it off.
func (r *request) moveTo(q *list.List[request]) {
	if r.queue != nil {
		r.queue.Remove(&r.inQueue)
	}
	if r.queue = q; q != nil {
		q.PushBack(&r.inQueue, r)
	}
}

// finish completes r, which holds no buffer from then on.
func (r *request) finish(err error) {
	r.err, r.buf = err, nil
	if r.queue != nil {
		r.moveTo(nil)
	}
	if r.worker.engine.Signal(&r.waiter); r.elaborate {
		r.finishElaborately()
	}
}

func (r *request) finishElaborately() {
	if r.parts = nil; r.done != nil {
		close(r.done)
		r.done = nil
		r.worker.engine.AddWatcher(-1)
	}
	if r.completions != nil {
		r.report()
	}
}

func (r *request) doneChan() <-chan struct{} {
	if r.waiter.Done() {
		return closedChan
	}
	if r.done == nil {
		r.done, r.elaborate = make(chan struct{}), true
		r.worker.engine.AddWatcher(1)
	}
	return r.done
}

func (r *request) result() (Info, error) {
	if r.err == nil {
		return r.info, nil
	}
	e := r.endpoint
	if e == nil {
		e = r.info.From
	}
	return r.info, opError(opNames[r.kind], e, r.err)
}

// collect waits for r, and returns its result in exchange for it.
func (w *Worker) collect(ctx context.Context, r *request) (Info, error) {
	if !r.waiter.Done() {
		w.await(ctx, r)
	}
	info, err := r.result()
	r.retire()
	return info, err
}

// retire follows the collection of r's result.
func (r *request) retire() {
	if r.err == nil || !r.kind.repeats() {
		r.err = nil
		r.worker.recycle(r)
	}
}

// await returns once r has finished, if need be by cancelling it when ctx ends.
func (w *Worker) await(ctx context.Context, r *request) {
	r.waited = true
	if w.due.Len()+w.accessors.Len()+w.held.Len() > 0 {
		// A backlog's own turns can finish one request after another, and the peer must be heard meanwhile.
		if w.leave(); r.waiter.Done() && w.due.Len()+w.accessors.Len() > 0 {
			w.poll(false)
		}
	}
	if !r.waiter.Done() {
		var err error
		if w.simulatedWait == nil {
			err = w.engine.Wait(ctx, &r.waiter)
		} else {
			err = w.simulatedWait(ctx, &r.waiter)
		}
		if err != nil {
			w.cancel(r, err)
		}
	}
	r.waited = false
}

// cancel finishes r with cause, unless giving its buffer back completes it.
func (w *Worker) cancel(r *request, cause error) {
	r.cancelled = true
	switch {
	case r.kind.outgoing():
		r.endpoint.cancelOutgoing(r, cause)
	case r.kind == kindHold && !r.posted.Queued():
		r.arrival.unbind()
		r.finish(cause)
	case r.kind == kindRecv || r.kind == kindHold || r.kind == kindProbe:
		w.cancelRecv(r, cause)
	case r.kind == kindFlush || r.kind == kindShutdown:
		r.endpoint.cancelFlush(r, cause)
	default:
		r.finish(cause)
	}
}
