package perf

import (
	"runtime"
	"time"
)

// Costs is what the two processes spent on a measurement, warm-up apart.
type Costs struct{ Client, Server Usage }

// Usage is what a whole process, background goroutines included, spent in a
// span of time.
type Usage struct {
	Wall   time.Duration
	CPU    time.Duration // user and system
	Allocs uint64        // heap objects
}

// CPUShare returns the fraction of one core that the process used.
func (u Usage) CPUShare() float64 { return u.CPU.Seconds() / u.Wall.Seconds() }

// usageOf calls f. It stops the world before and after, the price of an exact
// count of allocations.
func usageOf(f func() error) (Usage, error) {
	var mem runtime.MemStats
	runtime.ReadMemStats(&mem)
	allocs, began := mem.Mallocs, time.Now()
	before, err := cpuTime()
	if err != nil {
		return Usage{}, err
	}
	if err := f(); err != nil {
		return Usage{}, err
	}
	after, err := cpuTime()
	wall := time.Since(began)
	runtime.ReadMemStats(&mem)
	return Usage{Wall: wall, CPU: after - before, Allocs: mem.Mallocs - allocs}, err
}
