package progress

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/label"
)

// tickEvery is how often the background goroutine checks that callers still poll.
const tickEvery = time.Millisecond

// background is the state of the engine's own goroutine.
type background struct {
	self    Waiter // done when the engine closes
	running sync.WaitGroup
	nudged  chan struct{}
	dormant bool // it waits for a nudge, with no timer, behind a sleeping caller

	waits, waitsSeen uint32 // counts callers' turns, to tell that one has taken over
	watchers         int    // goroutines that wait for events outside Wait

	tick       atomic.Uint32 // advanced by the goroutine, read under the lock
	reliefTick uint32
	reliefs    int // spent during reliefTick
}

func (b *background) init() { b.nudged = make(chan struct{}, 1) }

func (b *background) nudge() {
	b.dormant = false
	select {
	case b.nudged <- struct{}{}:
	default:
	}
}

// AddWatcher counts those who wait for an event without calling Wait, as in a
// select. While there are any, the background goroutine takes over at once.
func (e *Engine) AddWatcher(delta int) {
	e.watchers += delta
	e.stirred = true
}

func (e *Engine) run() {
	label.Progress.Take()
	timer := time.NewTimer(tickEvery)
	defer timer.Stop()
	for {
		e.Lock()
		e.standIn()
		closed := e.self.done
		e.dormant = e.sleeper != nil
		dormant := e.dormant
		e.Unlock()
		switch {
		case closed:
			return
		case dormant:
			<-e.nudged
		default:
			e.sample(timer)
		}
	}
}

// sample returns once a tick has passed in which no caller polled briskly.
func (e *Engine) sample(timer *time.Timer) {
	for {
		seen := e.epoch.Load()
		timer.Reset(tickEvery)
		select {
		case <-e.nudged:
			return
		case <-timer.C:
		}
		e.tick.Add(1)
		if e.epoch.Load() == seen {
			return
		}
	}
}

// standIn makes progress until a caller does so, or the engine closes.
func (e *Engine) standIn() {
	w, ctx := &e.self, context.Background()
	e.overdue, e.waitsSeen = true, e.waits
	for !w.done && e.leader == nil && e.sleeper == nil && e.relief == nil {
		if !e.needed() {
			e.pollFull() // for the event that ended the sleep
			break
		}
		e.leader = w
		if e.spin(ctx, w) {
			e.rest(ctx, w)
		}
		if e.leader == w {
			e.leader = nil
		}
	}
	e.stirred = true
}

// needed reports whether the background goroutine should go on standing in.
func (b *background) needed() bool { return b.waits == b.waitsSeen || b.watchers > 0 }
