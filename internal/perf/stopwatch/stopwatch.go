// Package stopwatch times the iterations of a loop, for one reading of the cycle
// counter each, and tells the loop when to end.
package stopwatch

import (
	"time"

	"github.com/weft/weft/internal/cycles"
)

const (
	// Forever is the longest time that a Limit may have.
	Forever = 10 * 365 * 24 * time.Hour

	glanceEvery = 100 * time.Millisecond // at Limit.Abort
	reportEvery = time.Second
)

// Limit ends a loop at whichever bound it meets first, but after one iteration
// at the earliest.
type Limit struct {
	Laps int
	Time time.Duration

	// Abort, unless it is nil, ends the loop soon after it is closed. A loop over
	// mapped memory never waits, and would not notice otherwise.
	Abort <-chan struct{}
	// Report, unless it is nil, is called from Lap about once a second. Its time
	// counts as elapsed, but not as part of any iteration.
	Report func(*Reading)
}

// Watch times one loop at a time. It is for one goroutine at a time.
type Watch struct {
	laps, maxLaps int
	last, alarm   cycles.Count // the alarm is the deadline, or the next glance before that
	lengths       histogram    // of the laps

	limit    Limit
	deadline cycles.Count

	began, reported, stopped moment
}

type moment struct {
	time  time.Time
	count cycles.Count
	laps  int
}

func (w *Watch) now() moment { return moment{time.Now(), cycles.Now(), w.laps} }

// Start begins a loop.
func (w *Watch) Start(l Limit) {
	allowed, glance := cycles.In(l.Time), cycles.In(glanceEvery)
	w.limit, w.laps, w.maxLaps, w.lengths = l, 0, l.Laps, histogram{}
	w.began = w.now()
	w.reported, w.last = w.began, w.began.count
	w.deadline, w.alarm = w.last+allowed, w.last+min(allowed, glance)
}

// Lap records an iteration, and reports whether the limit allows another.
func (w *Watch) Lap() bool {
	now := cycles.Now()
	w.lengths.add(uint64(now - w.last))
	w.last = now
	w.laps++
	return w.laps < w.maxLaps && (now < w.alarm || w.glance())
}

func (w *Watch) glance() (more bool) {
	if w.last >= w.deadline {
		return false
	}
	select {
	case <-w.limit.Abort:
		return false
	default:
	}
	if now := w.now(); now.time.Sub(w.reported.time) >= reportEvery {
		if w.limit.Report != nil {
			w.limit.Report(w.readingAt(now))
		}
		w.reported = now
	}
	w.last = cycles.Now()
	w.alarm = min(w.deadline, w.last+cycles.In(glanceEvery))
	return true
}

// Laps returns the number of iterations since Start.
func (w *Watch) Laps() int { return w.laps }

// Stop ends the time that Start began.
func (w *Watch) Stop() { w.stopped = w.now() }

// Reading needs a stopped watch with at least one lap.
func (w *Watch) Reading() *Reading { return w.readingAt(w.stopped) }

func (w *Watch) readingAt(m moment) *Reading {
	r := &Reading{Span: m.since(w.began), Recent: m.since(w.reported), lengths: w.lengths}
	r.secondsPerCount = r.Elapsed.Seconds() / float64(max(m.count-w.began.count, 1))
	return r
}

func (m moment) since(earlier moment) Span {
	// A coarse clock may not have moved, and callers divide by this.
	return Span{Laps: m.laps - earlier.laps, Elapsed: max(m.time.Sub(earlier.time), 1)}
}
