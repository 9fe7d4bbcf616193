package progress

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/cpu"
)

const (
	// spinFor is how long a leader polls in vain before it sleeps. It is a few
	// times what waking a peer costs, so that two sleepers can find back to spinning.
	spinFor = 100 * time.Microsecond
	// fullEvery is how often a spin looks at the quiet peers, which takes system calls.
	fullEvery = 50 * time.Microsecond
	// yieldEvery is how often a spin lets other goroutines have its processor.
	yieldEvery = 50 * time.Microsecond
	// pollsPerLook is the number of polls and events between readings of the clock.
	pollsPerLook = 64
	// maxBackoff bounds, as a power of two, how many waits go without a spin.
	maxBackoff = 6
)

// pacer spaces out what is too dear for every poll, and adapts the spin.
type pacer struct {
	multicore bool
	origin    time.Time
	countdown int           // to the next reading of the clock
	lastFull  time.Duration // since origin
	lastYield time.Duration
	overdue   bool // the next poll must be a full one

	misses int // spins in a row that found nothing
	skips  int // waits still to go without a spin

	// epoch advances while callers poll briskly. The background goroutine samples
	// it without the lock.
	epoch atomic.Uint32
}

func (p *pacer) init() {
	p.multicore = runtime.GOMAXPROCS(0) > 1 && runtime.NumCPU() > 1
	p.origin = time.Now()
}

// missed backs off exponentially from the second vain spin on: the peer is idle,
// or needs this very core to answer.
func (p *pacer) missed() {
	if p.misses > 0 {
		p.skips = 1 << min(p.misses-1, maxBackoff)
	}
	p.misses++
}

// Poll makes progress once, for a caller that does not wait.
func (e *Engine) Poll() {
	e.Defer()
	e.countdown -= 1 + e.src.Poll(false)
	e.look(nil)
}

func (e *Engine) pollFull() int {
	e.overdue, e.armed = false, false
	if e.asked.Load() {
		e.asked.Store(false)
	}
	return e.src.Poll(true)
}

// spin polls on behalf of the leader w. It returns true if w should now sleep,
// and false if w is done, no longer leads, or its context has ended.
func (e *Engine) spin(ctx context.Context, w *Waiter) (tired bool) {
	e.armed = false
	if e.skips > 0 {
		e.skips--
		return e.drain(ctx, w)
	}
	var deadline time.Duration // zero after any event
	for idled := false; ; {
		n := e.src.Poll(false)
		e.countdown -= 1 + n
		if n > 0 {
			if deadline = 0; idled {
				e.misses = 0
			}
			if w.done && e.countdown > 0 {
				return false
			}
		} else {
			idled = true
			cpu.Pause()
		}

		if e.countdown <= 0 || e.overdue {
			now, found := e.look(w)
			switch {
			case found || deadline == 0:
				deadline = now + spinFor
			case now > deadline && !w.done:
				e.missed()
				return e.drain(ctx, w)
			}
			if now-e.lastYield >= yieldEvery {
				e.lastYield, e.roused = now, true
			}
			if ctx.Err() != nil {
				return false
			}
		}
		if !e.carryOn(w) {
			return false
		}
	}
}

// look reads the clock and makes a full poll if one is due.
func (e *Engine) look(w *Waiter) (now time.Duration, found bool) {
	if e.countdown <= 0 {
		e.countdown = pollsPerLook
		if w != &e.self {
			e.epoch.Add(1)
		}
	}
	now = time.Since(e.origin)
	if e.overdue || e.asked.Load() || now-e.lastFull >= fullEvery {
		e.lastFull = now
		found = e.pollFull() > 0
	}
	return now, found
}

// drain is spin for when spinning does not pay: it polls only while there is work.
func (e *Engine) drain(ctx context.Context, w *Waiter) (tired bool) {
	for e.src.Poll(false) > 0 || !w.done && e.pollFull() > 0 {
		if !e.carryOn(w) || ctx.Err() != nil {
			return false
		}
	}
	return !w.done
}

// carryOn makes way for others if need be, and reports whether w still leads and
// waits. A waiter that was just woken runs at once, on this processor.
func (e *Engine) carryOn(w *Waiter) bool {
	if !w.done && (e.roused || e.Contended()) {
		e.makeWay()
	}
	return !w.done && e.leader == w && (w != &e.self || e.needed())
}
