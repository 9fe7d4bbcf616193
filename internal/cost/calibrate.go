package cost

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/internal/label"
)

const (
	// samples is how often each probe runs. Whatever disturbs one makes it longer, so the
	// shortest counts.
	samples = 6
	// noise is the factor by which a busy neighbour or a cold clock can put all of them off.
	// Only what goes beyond it counts, so that like machines come to like choices.
	noise = 1.5
	// maxFactor bounds what a measurement can do to a cost, either way.
	maxFactor = 4
)

var (
	calibrating sync.Once
	measured    atomic.Pointer[Machine]
)

// Running returns the machine that this process runs on. It never waits: the first call starts
// a measurement in the background, and until that has ended, the machine is the nominal one.
func Running() Machine {
	calibrating.Do(func() {
		go func() {
			label.Calibration.Take()
			measured.Store(new(measure(elapsed))) // pairs with the Load below
		}()
	})
	if m := measured.Load(); m != nil {
		return *m
	}
	return Nominal()
}

// probe is a few microseconds of one kind of work.
type probe struct {
	nominal time.Duration
	run     func() // nil if this system has none
}

// stopwatch returns how long run takes.
type stopwatch func(run func()) time.Duration

func measure(clock stopwatch) Machine {
	return Machine{Code: codeProbe().factor(clock), Copy: copyProbe().factor(clock), Call: callProbe().factor(clock)}
}

func elapsed(run func()) time.Duration {
	runtime.Gosched() // a message waits for one sample at most
	began := time.Now()
	run()
	return time.Since(began)
}

func (p probe) least(clock stopwatch) time.Duration {
	least := clock(p.run)
	for range samples - 1 {
		least = min(least, clock(p.run))
	}
	return least
}

func (p probe) factor(clock stopwatch) float64 {
	if p.run == nil {
		return 1
	}
	least := p.least(clock)
	if least <= 0 { // the clock is too coarse, or not real
		return 1
	}
	factor := float64(least) / float64(p.nominal)
	if factor > 1 {
		return min(max(factor/noise, 1), maxFactor)
	}
	return max(min(factor*noise, 1), 1.0/maxFactor)
}

// codeProbe enters numbers in a table and takes them out, as transfers do.
func codeProbe() probe {
	const open, total = 16, 128
	table := make(map[uint32]uint32, 2*open)
	return probe{6 * time.Microsecond, func() {
		for n := range uint32(total) {
			table[n] = table[n-1] + 1
			delete(table, (n-open)%total)
		}
	}}
}

// copyProbe moves more than a first-level cache holds, and less than a second-level one.
func copyProbe() probe {
	const size = 32 << 10
	memory := make([]byte, 2*size)
	return probe{3 * time.Microsecond, func() {
		for range 2 {
			cpu.Copy(memory[:size], memory[size:])
			cpu.Copy(memory[size:], memory[:size])
		}
	}}
}
