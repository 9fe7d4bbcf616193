package report

import (
	"fmt"

	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/internal/perf/perftest"
)

// columns returns ucx_perftest's, in its units and with its decimals. With overallOnly, those that it
// leaves out of the last line of several threads are empty.
func columns(r perftest.Result, overallOnly bool) []string {
	micros := func(seconds float64) string { return fmt.Sprintf("%.3f", seconds*1e6) }
	bandwidth := func(p perftest.Pace) string { return fmt.Sprintf("%.2f", r.Bandwidth(p)/perf.MB) }
	rate := func(p perftest.Pace) string { return fmt.Sprintf("%.0f", p.Rate) }
	if overallOnly {
		return []string{fmt.Sprint(r.Iterations), "", "", micros(r.Overall.Latency), "", bandwidth(r.Overall), "", rate(r.Overall)}
	}
	return []string{
		fmt.Sprint(r.Iterations), micros(r.Percentiles.P50), micros(r.Recent.Latency), micros(r.Overall.Latency),
		bandwidth(r.Recent), bandwidth(r.Overall), rate(r.Recent), rate(r.Overall),
	}
}
