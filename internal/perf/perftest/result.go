package perftest

import (
	"time"

	"github.com/weft/weft/internal/perf/stopwatch"
	"github.com/weft/weft/ucp"
)

// Result is the figures of one test at one size. They count as ucx_perftest does: an
// iteration that goes there and back is two messages, and its latency is half its time.
type Result struct {
	Test  Test
	Size  int
	Route ucp.Route // zero until the run has ended

	Iterations int           // of the first thread
	Elapsed    time.Duration // by the slowest

	Overall     Pace
	Recent      Pace // since the last whole second
	Percentiles Percentiles
}

// Pace is an average.
type Pace struct {
	Latency float64 // seconds per message: the mean of the threads'
	Rate    float64 // messages per second: their sum
}

// Percentiles are seconds per message, over every iteration of every thread.
type Percentiles struct{ P50, P90, P99, P999, Max float64 }

// Bandwidth returns the bytes per second at one of r's paces.
func (r Result) Bandwidth(p Pace) float64 { return p.Rate * float64(r.Size) }

func (m measurement) result(route ucp.Route, threads ...*stopwatch.Reading) Result {
	r := Result{Test: m.test, Size: m.size, Route: route, Iterations: threads[0].Laps}
	messages := float64(m.test.Pattern.MessagesPerLap())
	add := func(p *Pace, s stopwatch.Span) {
		p.Rate += messages * s.Rate()
		p.Latency += 1 / (messages * s.Rate()) / float64(len(threads))
	}
	for _, t := range threads {
		r.Elapsed = max(r.Elapsed, t.Elapsed)
		add(&r.Overall, t.Span)
		add(&r.Recent, t.Recent)
	}
	at := func(rank float64) float64 { return stopwatch.Percentile(rank, threads...) / messages }
	r.Percentiles = Percentiles{at(50), at(90), at(99), at(99.9), at(100)}
	return r
}
