// Package report writes the results of "weft perf": as tables, CSV, JSON and curves.
// The tables and CSV are written as the results come, by a perftest.Observer.
package report

import (
	"strings"

	"github.com/weft/weft/internal/perf/perftest"
)

// Paint gives text one of a terminal's styles, or leaves it as it is.
type Paint func(style int, text string) string

const bold = 1

// transportOf has a name for each rail.
func transportOf(r perftest.Result) string { return strings.Join(r.Route.Transports, "+") }

// timeOf names the time of one of t's iterations, as ucx_perftest does.
func timeOf(t perftest.Test) string {
	if t.Waits {
		return "latency"
	}
	return "overhead"
}

// percentileNames go with percentilesOf.
var percentileNames = []string{"p50", "p90", "p99", "p99.9", "max"}

func percentilesOf(r perftest.Result) []float64 {
	p := r.Percentiles
	return []float64{p.P50, p.P90, p.P99, p.P999, p.Max}
}
