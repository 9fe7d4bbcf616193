package rdmo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/internal/spare"
	"github.com/weft/weft/ucp"
)

// maxWaits bounds a connection's waits for a tail.
const maxWaits = 256

// session is the serving side of a connection. Its handlers run one at a time.
type session struct {
	endpoint *ucp.Endpoint
	space    *space
	seat     *seat // of an initiator
	desk     *desk // of an application, at a helper

	failures ledger
	out      []byte

	ctx     context.Context // ends with the session
	cancel  context.CancelFunc
	waiting sync.Mutex
	waits   map[uint64]context.CancelFunc // that are neither stopped nor over
	waiters turn                          // has room for maxWaits goroutines
}

func newSession(e *ucp.Endpoint) *session {
	c := &session{endpoint: e, waits: make(map[uint64]context.CancelFunc), waiters: make(turn, maxWaits)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// close drops the requests that have yet to be served, so those that were are the first so many.
func (c *session) close() {
	_ = c.endpoint.Close() // it can only have been closed before
	c.cancel()
}

func (c *session) onWhole(data []byte) {
	switch h, body, ok := parseHead(data); {
	case !ok:
		c.close()
	case h.op == opWait:
		c.startWait(h)
	case h.op == opStopWait:
		c.endWait(h.id)
	default:
		c.answer(&h, c.serve(&h, body))
	}
}

// onAnnounced takes the whole body before it touches the region. Placing it there directly would
// save a copy, but make every other writer wait for this one's process.
func (c *session) onAnnounced(header []byte, m *ucp.Message) {
	h, _, ok := parseHead(header)
	if !ok {
		c.close()
		return
	}
	size, err := m.Info().Size, c.screen(&h)
	if err == nil && h.op == opAppend {
		err = c.space.fits(c.ctx, h.log, size)
	}
	if err != nil {
		m.Discard()
		c.answer(&h, reply{err: err})
		return
	}
	body := spare.Borrow(size)
	defer spare.GiveBack(body)
	if _, err := m.Recv(context.Background(), *body); err == nil {
		c.answer(&h, c.serve(&h, *body))
	} else if errors.Is(err, ucp.ErrAborted) {
		c.answer(&h, reply{err: err})
	} else {
		c.close()
	}
}

// screen returns why an operation is not to be tried, or nil.
func (c *session) screen(h *head) error {
	switch {
	case h.flags&^(allFlags|posted) != 0:
		return fmt.Errorf("unknown flags %#x", uint8(h.flags))
	case h.flags&Fence != 0 && c.failures.exceeds(h.value):
		return ErrFenced
	}
	return nil
}

func (c *session) serve(h *head, body []byte) (r reply) {
	if r.err = c.screen(h); r.err != nil {
		return r
	}
	if c.seat == nil {
		return c.command(h, body)
	}
	if r.err = c.seat.applying.take(c.ctx); r.err != nil {
		return r
	}
	defer c.seat.applying.give()
	if c.seat.holder.Load() != c || c.endpoint.Err() != nil { // its end may have dropped an earlier request
		return reply{err: net.ErrClosed}
	}
	return c.apply(h, body)
}

// apply serves an initiator.
func (c *session) apply(h *head, body []byte) (r reply) {
	switch h.op {
	case opAppend:
		r.value, r.err = c.space.append(c.ctx, h.log, body)
	case opScatter:
		r.err = c.space.scatter(body)
	case opFlush:
		f := c.failures.flush(h.value)
		r = reply{value: f.First, count: f.Failed, err: f.Err}
	default:
		r.err = fmt.Errorf("a queue has no operation %d", h.op)
	}
	return r
}

// command serves an application.
func (c *session) command(h *head, body []byte) (r reply) {
	switch isSecret := len(body) == len(secret{}); {
	case h.op == opTicket:
		r.text = []byte(c.desk.listener.Ticket())
	case h.op == opRegister:
		var m lentMemory
		if m, r.err = attach(c.endpoint, body); r.err == nil {
			r.err = c.space.register(h.log.Region, m, m.Len())
		}
	case h.op == opDeregister:
		c.space.deregister(h.log.Region)
	case h.op == opAdmit && isSecret:
		r.err = c.desk.admit(c.space, secret(body))
	case h.op == opRemove && isSecret:
		r.err = c.desk.remove(c.ctx, c.space, secret(body))
	default:
		r.err = fmt.Errorf("a helper has no command %d of %d bytes", h.op, len(body))
	}
	return r
}

// answer may wait for a peer that takes no replies, which holds up only that peer.
func (c *session) answer(h *head, r reply) {
	if h.flags&posted == 0 {
		c.out = r.appendTo(c.out[:0])
		_ = c.endpoint.Send(context.Background(), ucp.Tag(h.id), c.out) // only the session's end fails it
	} else if r.err != nil {
		c.failures.note(int64(h.id), r.err)
	}
}

// startWait leaves the wait to a goroutine, so that later requests are served meanwhile.
func (c *session) startWait(h head) {
	c.waiting.Lock()
	if len(c.waits) >= maxWaits || c.waits[h.id] != nil {
		c.waiting.Unlock()
		c.answer(&h, reply{err: fmt.Errorf("a connection has at most %d waits, each with an id of its own", maxWaits)})
		return
	}
	ctx, cancel := context.WithCancel(c.ctx)
	c.waits[h.id] = cancel
	c.waiting.Unlock()
	if c.waiters.take(c.ctx) != nil { // some have yet to send their replies
		return
	}
	go func() {
		label.RDMO.Take()
		defer c.waiters.give()
		var r reply
		r.value, r.err = c.space.wait(ctx, h.log, h.value)
		c.endWait(h.id)
		_ = c.endpoint.Send(context.Background(), ucp.Tag(h.id), r.appendTo(nil)) // as in answer
	}()
}

func (c *session) endWait(id uint64) {
	c.waiting.Lock()
	defer c.waiting.Unlock()
	if cancel := c.waits[id]; cancel != nil {
		delete(c.waits, id)
		cancel()
	}
}
