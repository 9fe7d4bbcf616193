// Package progress decides which goroutine drives a worker's transports.
//
// A goroutine that waits makes progress itself. The newest waiter leads: it
// spins, then arms the transports and sleeps in Go's network poller. The others
// follow, parked on channels. When nobody waits, the engine's own goroutine
// takes over.
//
// The invariant is that someone is always due to look at the transports: a
// leader, a sleeper whose arming still holds, a follower woken in relief, or the
// background goroutine at its next tick. Whoever may have broken that sets
// stirred, and Unlock mends it.
package progress

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/list"
)

// Source is what an Engine drives. It is called with the lock held.
type Source struct {
	// Poll does the work that is ready and returns how much there was. Unless
	// full is set, it may keep to the peers that were active lately.
	Poll func(full bool) int
	// Arm asks for a wake-up at the next event. False means that there is work.
	Arm func() bool
	// Settle is called before the lock is released, if Remind was called.
	Settle func()
}

// Engine is a worker's lock and its progress. Methods need the lock unless they
// say otherwise.
type Engine struct {
	lock
	stirred bool // Unlock has to settle the source and check the invariant

	// Glance is the cheapest way to find the active peers' messages. Its events
	// are followed by Poll or Settle. The source may replace it at any time.
	Glance func() int

	asked  atomic.Bool // Wake was called since the last full poll
	src    Source
	parker *parker

	leader    *Waiter // spins, or is about to
	sleeper   *Waiter // is in the parker
	relief    *Waiter // was woken to lead, and has not yet run
	followers list.List[Waiter]
	armed     bool // the source is armed, and untouched since
	yield     bool // other goroutines should run: a waiter was woken, or it is time

	pacer
	background
	watch ctxWatch

	sleeps, wakeups uint64
}

// Init prepares a zero Engine. Nothing is polled before Start.
func (e *Engine) Init(src Source) (err error) {
	if e.parker, err = newParker(); err != nil {
		return err
	}
	e.src, e.Glance = src, func() int { return src.Poll(false) }
	e.processors, e.watch.wake = runtime.GOMAXPROCS(0), e.parker.wake
	e.lock.init()
	e.background.init()
	return nil
}

// Watch makes a readable fd end a sleep. It precedes Start, and needs no lock.
func (e *Engine) Watch(fd int) error { return e.parker.watch(fd) }

// Start starts the background goroutine. It needs no lock.
func (e *Engine) Start() { e.running.Go(e.run) }

// Close stops the background goroutine and releases the descriptors. The caller
// has signalled every waiter, and does not hold the lock. The lock stays usable.
func (e *Engine) Close() error {
	e.Lock()
	e.Signal(&e.self)
	e.nudge()
	e.watch.stop()
	for e.sleeper != nil { // it has been woken, and only has to get the lock
		e.release()
		time.Sleep(50 * time.Microsecond)
		e.Lock()
	}
	e.release()
	e.running.Wait()
	return e.parker.close()
}

// Wake asks for a full poll soon. Any goroutine may call it, without the lock.
func (e *Engine) Wake() {
	e.asked.Store(true) // taken by pollFull
	e.parker.wake()
}

func (e *Engine) unlockSlow() {
	if e.stirred {
		e.src.Settle()
		e.handOff()
	}
	e.release()
}

// Counts returns how often a leader has slept, and how often a parked waiter was woken by another goroutine.
func (e *Engine) Counts() (sleeps, wakeups uint64) { return e.sleeps, e.wakeups }

// Remind has Source.Settle called before the lock is next released.
func (e *Engine) Remind() { e.stirred = true }

// Stir says that the source has work that its arming does not cover.
func (e *Engine) Stir() { e.armed, e.stirred = false, true }

// Defer is Stir for work that the caller is likely to finish itself in a moment.
// The background goroutine then keeps out of its way until the next tick.
func (e *Engine) Defer() {
	e.waits++
	e.Stir()
}

// handOff restores the invariant.
func (e *Engine) handOff() {
	e.stirred = false
	switch {
	case e.leader != nil || e.relief != nil:
	case e.sleeper != nil:
		if !e.armed {
			e.parker.wake()
		}
	default:
		if w := e.followers.Back(); w != nil && e.worthRelief(w) {
			e.relief = w
			e.wakeups++
			e.unpark(w)
		}
		if e.dormant || e.relief == nil && e.watchers > 0 && e.spendRelief() {
			e.nudge()
		}
	}
}

// reliefsPerTick bounds the wake-ups spent on those who have waited long.
const reliefsPerTick = 4

// worthRelief reports whether w should be woken to lead. A caller in a tight
// loop is back before w runs, and must not pay for a wake-up each time because
// some goroutine sits in Accept. So one that has waited for over a tick is
// rationed, and may have to wait for the background goroutine.
func (e *Engine) worthRelief(w *Waiter) bool {
	return e.tick.Load()-w.since <= 1 || e.spendRelief()
}

func (e *Engine) spendRelief() bool {
	if tick := e.tick.Load(); tick != e.reliefTick {
		e.reliefTick, e.reliefs = tick, 0
	}
	e.reliefs++
	return e.reliefs <= reliefsPerTick
}
