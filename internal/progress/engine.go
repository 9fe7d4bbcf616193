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
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/internal/list"
)

// Source is what an Engine drives. It is called with the lock held.
type Source struct {
	// Poll does the work that is ready and returns how much there was. Unless
	// full is set, it may keep to the peers that were active lately.
	Poll func(full bool) int
	// Arm asks for a wake-up at the next event. False means that there is work.
	Arm func() bool
}

// Engine is a worker's lock and its progress. Methods need the lock unless they
// say otherwise.
type Engine struct {
	mu     sync.Mutex
	wanted atomic.Int32 // goroutines in lockSlow; a spinning leader reads it to make way
	asked  atomic.Bool  // Wake was called since the last full poll
	src    Source
	parker *parker

	leader    *Waiter // spins, or is about to
	sleeper   *Waiter // is in the parker
	relief    *Waiter // was woken to lead, and has not yet run
	followers list.List[Waiter]
	armed     bool // the source is armed, and untouched since
	stirred   bool // the invariant needs checking at Unlock
	roused    bool // a parked waiter was woken since the leader last yielded

	pacer
	background
	watch ctxWatch
}

// lockSpins bounds how long Lock spins. A leader makes way within one poll, at
// worst a few system calls, and parking would cost far more than that.
const lockSpins = 256

// New returns an engine. Nothing is polled before Start.
func New(src Source) (*Engine, error) {
	p, err := newParker()
	if err != nil {
		return nil, err
	}
	e := &Engine{src: src, parker: p}
	e.pacer.init()
	e.background.init()
	e.watch.wake = p.wake
	return e, nil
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
		e.mu.Unlock()
		time.Sleep(50 * time.Microsecond)
		e.Lock()
	}
	e.mu.Unlock()
	e.running.Wait()
	return e.parker.close()
}

// Wake asks for a full poll soon. Any goroutine may call it, without the lock.
func (e *Engine) Wake() {
	e.asked.Store(true) // taken by pollFull
	e.parker.wake()
}

// Lock takes the lock.
func (e *Engine) Lock() {
	if !e.mu.TryLock() {
		e.lockSlow()
	}
}

func (e *Engine) lockSlow() {
	e.wanted.Add(1)
	defer e.wanted.Add(-1)
	if e.multicore {
		for range lockSpins {
			cpu.Pause()
			if e.mu.TryLock() {
				return
			}
		}
	}
	e.mu.Lock()
}

// Unlock releases the lock, and sees to it that progress goes on.
func (e *Engine) Unlock() {
	if e.stirred {
		e.handOff()
	}
	e.mu.Unlock()
}

// Contended reports whether another goroutine is about to take the lock.
func (e *Engine) Contended() bool { return e.wanted.Load() != 0 }

// Stir says that the source has work that its arming does not cover.
func (e *Engine) Stir() { e.armed, e.stirred = false, true }

// Defer is Stir for work that the caller is likely to finish itself in a moment.
// The background goroutine then keeps out of its way until the next tick.
func (e *Engine) Defer() {
	e.waits++
	e.Stir()
}

// makeWay releases the lock to those who want it, lets other goroutines run,
// and takes the lock again.
func (e *Engine) makeWay() {
	e.roused = false
	e.mu.Unlock()
	runtime.Gosched()
	for i := 0; i < lockSpins && e.multicore && e.Contended(); i++ {
		cpu.Pause()
	}
	e.Lock()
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
