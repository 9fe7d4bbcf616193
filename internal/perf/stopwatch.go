package perf

import (
	"slices"
	"time"

	"github.com/weft/weft/internal/cycles"
)

// keptLaps is how many of the last iterations the median is taken over.
const keptLaps = 2048

// limit ends a loop at whichever bound it meets first, but after one iteration
// at the earliest.
type limit struct {
	laps int
	time time.Duration
}

// stopwatch times a loop and tells it when to end.
type stopwatch struct {
	laps, maxLaps  int
	last, deadline cycles.Count
	recent         [keptLaps]cycles.Count

	began      time.Time
	beganCount cycles.Count

	// Set by stop.
	elapsed      time.Duration
	elapsedCount cycles.Count
}

func (s *stopwatch) start(l limit) {
	allowed := cycles.In(l.time)
	s.laps, s.maxLaps = 0, l.laps
	s.began, s.beganCount = time.Now(), cycles.Now()
	s.last, s.deadline = s.beganCount, s.beganCount+allowed
}

// lap records an iteration, and reports whether the limit allows another.
func (s *stopwatch) lap() bool {
	now := cycles.Now()
	s.recent[uint(s.laps)%keptLaps] = now - s.last
	s.last = now
	s.laps++
	return s.laps < s.maxLaps && now < s.deadline
}

func (s *stopwatch) stop() {
	// A coarse clock may not have moved, and callers divide by these.
	s.elapsedCount = max(cycles.Now()-s.beganCount, 1)
	s.elapsed = max(time.Since(s.began), 1)
}

// medianLap returns seconds. It needs a stopped watch with at least one lap.
func (s *stopwatch) medianLap() float64 {
	recent := s.recent[:min(s.laps, keptLaps)]
	slices.Sort(recent)
	return s.elapsed.Seconds() * float64(recent[len(recent)/2]) / float64(s.elapsedCount)
}
