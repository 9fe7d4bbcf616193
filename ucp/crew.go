package ucp

import (
	"context"
	"runtime"

	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/progress"
)

// crew is the goroutines that run handlers.
//
// One that is idle waits as a caller would, so it polls, and runs the handler of what it
// finds with no hand-over. One that starts a handler while other endpoints are ready first
// calls a colleague, so a handler that blocks holds nobody else up.
type crew struct {
	ready   list.List[Endpoint] // have a message for a handler, and none running
	watch   progress.Waiter     // of the idle one that polls
	watched bool
	called  bool // one has been woken or started, and has yet to look
	resting int  // on calls
	calls   chan struct{}
	loose   int // not inside a handler
	runner  func()
}

func (c *core) callRunner() {
	switch {
	case c.called:
	case c.watched && !c.watch.Done():
		c.engine.Signal(&c.watch)
	case c.resting > 0:
		c.resting--
		c.calls <- struct{}{}
	default:
		if c.runner == nil {
			c.runner, c.calls = c.run, make(chan struct{}, runtime.GOMAXPROCS(0))
		}
		c.loose++
		go c.runner()
	}
	c.called = true
}

func (c *core) run() {
	label.Handler.Take()
	c.engine.Lock()
	defer func() { // also if a handler ends the goroutine
		if c.loose--; c.ready.Len() > 0 && !c.root.closed {
			c.callRunner()
		}
		c.engine.Unlock()
	}()
	for c.called = false; !c.root.closed; {
		if e := c.ready.Front(); e != nil {
			if c.ready.Remove(&e.inReady); c.ready.Len() > 0 {
				c.callRunner()
			}
			e.serve()
		} else if !c.idle() {
			return
		}
	}
}

// idle waits to be called. It returns false if enough others wait already.
func (c *core) idle() bool {
	switch {
	case !c.watched:
		c.watched = true
		c.watch.Reset()
		if c.leave(); !c.watch.Done() {
			_ = c.engine.Wait(context.Background(), &c.watch) // that context never ends
		}
		c.watched = false
	case c.resting < cap(c.calls):
		c.resting++
		c.engine.Unlock()
		<-c.calls
		c.engine.Lock()
	default:
		return false
	}
	c.called = false
	return true
}

// dismiss ends the runners, but does not wait for handlers: one may be the caller.
func (c *core) dismiss() {
	for c.loose > 0 {
		c.engine.Signal(&c.watch)
		for ; c.resting > 0; c.resting-- {
			c.calls <- struct{}{}
		}
		c.engine.Unlock()
		runtime.Gosched()
		c.engine.Lock()
	}
}
