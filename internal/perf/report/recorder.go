package report

import "github.com/weft/weft/internal/perf/perftest"

// Recorder keeps the results, for what can be written only at the end.
type Recorder struct {
	Next perftest.Observer // unless it is nil, it is told everything too

	// Series has the results of each server or peer.
	Series [][]perftest.Result
}

// Connected begins a series.
func (r *Recorder) Connected() {
	if r.Series = append(r.Series, nil); r.Next != nil {
		r.Next.Connected()
	}
}

// Interval keeps nothing.
func (r *Recorder) Interval(thread int, result perftest.Result) {
	if r.Next != nil {
		r.Next.Interval(thread, result)
	}
}

// Measured adds to the last series.
func (r *Recorder) Measured(result perftest.Result) {
	last := &r.Series[len(r.Series)-1]
	if *last = append(*last, result); r.Next != nil {
		r.Next.Measured(result)
	}
}
