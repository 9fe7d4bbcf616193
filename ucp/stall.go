package ucp

import "time"

// stall is an endpoint's account of waiting for credit.
type stall struct {
	wasStalled bool // at the last look
	stalledAt  time.Duration
	stalls     uint64
	stallTime  time.Duration // of those that are over
}

// starved reports whether the first message that waits on c lacks credit.
func (e *Endpoint) starved(c *channel) bool {
	r := c.waiting.Front()
	if r != nil && c == &e.tagged {
		return chargeOf(r.size, r.protocol.rendezvous) > c.credit
	}
	return r != nil && c.credit <= 0
}

// noteStall follows a lane's turn. It reads the clock only when a stall begins or ends.
func (e *Endpoint) noteStall() {
	stalled := e.starved(&e.tagged) || e.starved(&e.active) || e.starved(&e.notices)
	if stalled == e.wasStalled {
		return
	}
	if e.wasStalled = stalled; stalled {
		e.stalls++
		e.stalledAt = e.worker.now()
	} else {
		e.stallTime += e.worker.now() - e.stalledAt
	}
}
