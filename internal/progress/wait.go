package progress

import (
	"context"

	"github.com/weft/weft/internal/list"
)

// Waiter is an event that one goroutine at a time may wait for. The zero Waiter
// has not happened.
type Waiter struct {
	done   bool
	parked bool   // it is the sleeper or a follower
	since  uint32 // the tick at which the wait began
	link   list.Link[Waiter]
	wake   chan struct{} // made at the first parking, then reused
}

// Done reports whether w has been signalled.
func (w *Waiter) Done() bool { return w.done }

// Reset makes w usable again. Nobody may be waiting for it.
func (w *Waiter) Reset() { w.done = false }

// Signal marks w as done and wakes its goroutine, if there is one.
func (e *Engine) Signal(w *Waiter) {
	if w.done = true; w.parked {
		e.rouse(w)
	}
}

func (e *Engine) rouse(w *Waiter) {
	e.yield = true
	e.wakeups++
	if w == e.sleeper {
		e.parker.wake()
	} else {
		e.unpark(w)
	}
}

// Satisfied reports whether the goroutine that is polling has what it waits for.
func (e *Engine) Satisfied() bool { return e.leader != nil && e.leader.done }

// Wait makes progress until w is signalled, or ctx ends and then returns its
// error. It releases the lock meanwhile. The source has been settled.
func (e *Engine) Wait(ctx context.Context, w *Waiter) error {
	e.leader, e.armed = w, false
	e.waits++
	// An answer that comes quickly takes the shortest way out.
	if !e.stirred && e.skips|e.shared|e.company == 0 && !e.overdue && e.dash() > 0 && w.done && e.countdown > 0 {
		e.leave(w)
		return nil
	}
	return e.waitLong(ctx, w)
}

func (e *Engine) leave(w *Waiter) {
	if e.leader == w {
		e.leader = nil
	}
	if e.sleeper != nil || e.dormant || e.followers.Len()+e.watchers > 0 {
		e.stirred = true
	}
}

func (e *Engine) waitLong(ctx context.Context, w *Waiter) (err error) {
	if w.since = e.tick.Load(); e.countdown <= 0 {
		e.look(w)
	}
	if !w.done {
		// In a brisk exchange, no spin lasts long enough to make way.
		if err = ctx.Err(); err == nil && e.breathDue {
			e.makeWay()
		}
	}
	for !w.done && err == nil {
		if e.leader == nil {
			e.leader = w
		}
		if e.leader != w {
			e.follow(ctx, w)
		} else if e.spin(ctx, w) {
			e.rest(ctx, w)
		}
		if !w.done {
			err = ctx.Err()
		}
	}
	if !w.done {
		e.pollFull() // completion wins a race with the context
		// Cancellations come in runs, and this spares the next one Wait's dash.
		e.overdue = true
	}
	if e.leave(w); w.done {
		return nil
	}
	return err
}

// rest arms the source, and parks the leader w unless there is work.
func (e *Engine) rest(ctx context.Context, w *Waiter) {
	if !e.src.Arm() {
		e.pollFull()
		return
	}
	e.armed, e.stirred, e.leader = true, false, nil
	if e.sleeper != nil {
		e.follow(ctx, w)
		return
	}
	e.watch.set(ctx)
	e.sleeper, w.parked = w, true
	e.sleeps++
	e.release()
	e.parker.sleep()
	e.Lock()
	e.sleeper, w.parked, e.armed, e.overdue = nil, false, false, true
}

// follow parks w until it is signalled, is asked to lead, or ctx ends.
func (e *Engine) follow(ctx context.Context, w *Waiter) {
	if w.wake == nil {
		w.wake = make(chan struct{}, 1)
	}
	w.parked = true
	e.followers.PushBack(&w.link, w)
	e.Unlock()
	select {
	case <-w.wake:
		e.Lock()
	case <-ctx.Done():
		if e.Lock(); w.parked {
			e.unpark(w)
		}
		<-w.wake
	}
	if e.relief == w {
		e.relief = nil
	}
}

func (e *Engine) unpark(w *Waiter) {
	w.parked = false
	e.followers.Remove(&w.link)
	w.wake <- struct{}{}
}

// ctxWatch ends a sleep when the sleeper's context does. It stays registered
// after the sleep, so that a loop on one context allocates once.
type ctxWatch struct {
	wake   func()
	done   <-chan struct{}
	cancel func() bool
}

func (c *ctxWatch) set(ctx context.Context) {
	switch done := ctx.Done(); {
	case done == nil:
	case done != c.done:
		c.stop()
		c.done, c.cancel = done, context.AfterFunc(ctx, c.wake)
	case ctx.Err() != nil:
		c.wake() // the registration has fired already
	}
}

func (c *ctxWatch) stop() {
	if c.cancel != nil {
		c.cancel()
		c.done, c.cancel = nil, nil
	}
}
