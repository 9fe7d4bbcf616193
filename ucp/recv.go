package ucp

import (
	"context"
	"io"
	"net"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/internal/credit"
	"github.com/weft/weft/internal/match"
	"github.com/weft/weft/internal/wire"
)

// Tag labels a message. One endpoint's messages match in the order sent, whatever
// their size or transport, and the oldest matching receive wins.
type Tag uint64

// Match selects tags equal to Tag in every bit that is not set in Ignore. The
// zero Match selects tag 0 alone.
type Match struct{ Tag, Ignore Tag }

// Any matches every tag.
func Any() Match { return Match{Ignore: ^Tag(0)} }

// Info describes a finished operation. From and Tag are set once a receive has
// matched, even if it then fails.
type Info struct {
	From *Endpoint
	Tag  Tag
	N    int    // bytes placed or sent
	Size int    // the message's own length
	Old  uint64 // an atomic's previous value
}

// tagQueues are an endpoint's or a worker's. An unexpected message is in both its
// endpoint's and the worker's; a receive is in one.
type tagQueues struct {
	posted     match.Queue[request]
	unexpected match.Queue[arrival]
}

// Recv waits for a message from this peer whose tag m selects, and places it in b. One
// longer than b fills b, is consumed, and gives ErrTruncated; its sender succeeds. So
// StartRecv(m, nil) disposes of a reply that is no longer wanted.
func (e *Endpoint) Recv(ctx context.Context, m Match, b []byte) (Info, error) {
	return e.worker.recv(ctx, e, m, b, nil)
}

// StartRecv starts a Recv. b is the library's until the request has finished.
func (e *Endpoint) StartRecv(m Match, b []byte) Request { return e.worker.post(e, m, b) }

// Recv takes one message from any peer. A peer's end fails it only if it had matched.
func (w *Worker) Recv(ctx context.Context, m Match, b []byte) (Info, error) {
	return w.recv(ctx, nil, m, b, nil)
}

// StartRecv starts a Recv. b is the library's until the request has finished.
func (w *Worker) StartRecv(m Match, b []byte) Request { return w.post(nil, m, b) }

// recvPosted is recv by way of a request. It releases the lock.
func (w *Worker) recvPosted(ctx context.Context, e *Endpoint, m Match, b []byte, held *Message) (info Info, err error) {
	r := w.newRequest(kindRecv, e, b)
	if held != nil {
		r.kind = kindHold
		w.match(r, m)
		return held.await(ctx, r)
	}
	if w.match(r, m); !r.waiter.Done() {
		w.await(ctx, r)
	}
	if r.err == nil {
		info.From, info.Tag, info.N, info.Size = r.info.From, r.info.Tag, r.info.N, r.info.Size // as in Wait
		if w.lastHeard = info.From; !w.recyclePlain(r) {
			w.recycle(r)
		}
	} else {
		info, err = w.collect(ctx, r)
	}
	w.engine.Unlock()
	return
}

// queuesOf returns e's queues, or the worker's if e is nil.
func (w *Worker) queuesOf(e *Endpoint) *tagQueues {
	if e == nil {
		return &w.tags
	}
	return &e.tags
}

// post starts a receive, from e or, if e is nil, from any peer.
func (w *Worker) post(e *Endpoint, m Match, b []byte) Request {
	engine := &w.engine
	if !engine.TryLock() {
		engine.Lock()
		return w.postSlowly(e, m, b)
	}
	r, q := w.spares.requests, w.queuesOf(e)
	if r == nil || q.unexpected.Front() != nil || w.closed || e != nil && (e.err != nil || e.draining > 0) {
		return w.postSlowly(e, m, b)
	}
	w.spares.count--
	r.kind = kindRecv
	w.spares.requests, r.endpoint, r.buf = r.nextSpare, e, b
	w.enqueue(r, q, m)
	req := Request{op: r, gen: r.gen, size: noSize}
	engine.Unlock()
	return req
}

// postSlowly releases the lock.
func (w *Worker) postSlowly(e *Endpoint, m Match, b []byte) Request {
	r := w.newRequest(kindRecv, e, b)
	w.match(r, m)
	req := r.started()
	w.engine.Unlock()
	return req
}

// unpost takes r out of its queue. The short way leaves it an earlier operation's Info and serial until then.
func (w *Worker) unpost(r *request) {
	r.serial = r.posted.Seq()
	w.queuesOf(r.endpoint).posted.Remove(&r.posted)
	r.info = Info{}
}

// match gives r the oldest message that it selects, or has it wait for one.
func (w *Worker) match(r *request, m Match) {
	e := r.endpoint
	if w.closed || e != nil && e.refusal() != nil {
		r.finish(net.ErrClosed)
		return
	}
	q := w.queuesOf(e)
	if found := q.unexpected.Find(uint64(m.Tag), uint64(m.Ignore)); found != nil {
		found.Value.dequeue()
		found.Value.handTo(r)
	} else if e != nil && e.err != nil {
		r.finish(e.endOfMessages())
	} else {
		w.enqueue(r, q, m)
	}
}

func (w *Worker) enqueue(r *request, q *tagQueues, m Match) {
	w.seq++
	seq := w.seq
	r.posted.Tag, r.posted.Ignore = uint64(m.Tag), uint64(m.Ignore)
	q.posted.Push(&r.posted, seq)
}

// receiveQuickly returns l's Receive up-call. It is the short way for the commonest
// message, a small one for which the only kind of receive that is posted waits
// first in line, and does what onEager would. All else goes to receive.
//
// Nothing is inlined into the closure of a function that is inlined itself.
//
//go:noinline
func (l *lane) receiveQuickly() func(am.ID, uint64, []byte) bool {
	return func(id am.ID, tag uint64, data []byte) bool {
		e := l.live
		if id != wire.IDEager || e == nil {
			if id != wire.IDActiveEager || e == nil || !e.takeBrief(tag, data) {
				return l.receive(id, tag, data)
			}
			// If this side has sent since the last one, the next is not likely to be there yet.
			streams := e.answered == e.envelopes
			l.heard, e.answered = true, e.envelopes
			return streams || !e.engine.Satisfied()
		}
		q, other := &e.tags.posted, &e.worker.tags.posted
		if q.Front() == nil {
			q, other = other, q
		}
		first := q.Front()
		if first == nil || other.Front() != nil || !first.Plainly(tag) {
			return l.receive(id, tag, data)
		}
		r := first.Value
		buf := r.buf
		if r.kind == kindProbe || r.elaborate || len(data) > len(buf) || !e.tagged.account.Affords(credit.Charge(len(data))) {
			return l.receive(id, tag, data)
		}
		e.tagged.account.Pass(credit.Charge(len(data)))
		e.arrived++
		l.ledger[receivedTagged].add(len(data))
		l.heard = true
		r.info.Tag, r.info.N, r.info.Size, r.info.Old = Tag(tag), len(data), len(data), 0
		r.info.From, r.buf = e, nil
		more := q.Pop(first)
		if !cpu.CopyWords(buf, data) {
			cpu.Copy(buf, data)
		}
		e.engine.Signal(&r.waiter)
		return more || !e.engine.Satisfied()
	}
}

// wantsMore is false when a further message would only have to be copied twice:
// no receive is posted, and the goroutine that polls may be about to post one.
func (e *Endpoint) wantsMore() bool {
	w := e.worker
	return e.tags.posted.Front() != nil || w.tags.posted.Front() != nil || !w.engine.Satisfied()
}

// endOfMessages is the error of a receive that finds nothing on an ended endpoint.
func (e *Endpoint) endOfMessages() error {
	if e.err == ErrPeerClosed {
		return io.EOF
	}
	return e.err
}

// takePosted removes and returns the oldest receive for a message from e, or nil.
func (e *Endpoint) takePosted(tag uint64) *request {
	w := e.worker
	found := e.tags.posted.Find(tag, 0)
	if w.tags.posted.Front() != nil && e.joined {
		found = match.Older(found, w.tags.posted.Find(tag, 0))
	}
	if found == nil {
		return nil
	}
	w.unpost(found.Value)
	return found.Value
}

// fill completes a receive with a whole message.
func (r *request) fill(from *Endpoint, tag uint64, payload []byte) {
	r.info.From, r.info.Tag, r.info.Size = from, Tag(tag), len(payload)
	r.filled(r.store(0, payload))
}

// filled completes a receive that has all of its message that it can hold.
func (r *request) filled(n int) {
	if r.info.N = n; n < r.info.Size {
		r.finish(ErrTruncated)
	} else {
		r.finish(nil)
	}
}

func (w *Worker) cancelRecv(r *request, cause error) {
	if r.posted.Queued() {
		w.unpost(r)
	} else {
		r.arrival.discard()
	}
	r.finish(cause)
}

func (w *Worker) failPosted(q *tagQueues, err error) {
	for found := q.posted.Front(); found != nil; found = q.posted.Front() {
		w.unpost(found.Value)
		found.Value.finish(err)
	}
}
