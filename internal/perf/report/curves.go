package report

import (
	"io"
	"math"

	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/internal/perf/perftest"
)

// Curves draws each of j's tests against size, with a line for each series: the median of a
// latency, or else the bandwidth. With one size, it draws the percentiles instead.
func Curves(out io.Writer, paint Paint, j perftest.Job, series [][]perftest.Result) {
	for _, t := range j.Tests {
		p, pointsOf := plotOf(t, len(j.Sizes) > 1)
		for _, results := range series {
			var l line
			for _, r := range results {
				if r.Test.Name == t.Name {
					l.name, l.points = transportOf(r), append(l.points, pointsOf(r)...)
				}
			}
			p.lines = append(p.lines, l)
		}
		p.draw(out, paint)
	}
}

func plotOf(t perftest.Test, bySize bool) (plot, func(perftest.Result) []point) {
	at := func(r perftest.Result, y float64) []point {
		return []point{{x: math.Log2(max(float64(r.Size), 0.5)), y: y, label: perf.FormatSize(r.Size)}}
	}
	switch {
	case !bySize:
		return plot{title: t.Name + ": " + timeOf(t) + " by percentile", logarithmic: true, format: perf.FormatLatency},
			func(r perftest.Result) (points []point) {
				for k, seconds := range percentilesOf(r) {
					points = append(points, point{x: float64(k), y: seconds, label: percentileNames[k]})
				}
				return points
			}
	case t.Waits:
		return plot{title: t.Name + ": median latency by size", logarithmic: true, format: perf.FormatLatency},
			func(r perftest.Result) []point { return at(r, r.Percentiles.P50) }
	}
	return plot{title: t.Name + ": bandwidth by size", format: perf.FormatBandwidth},
		func(r perftest.Result) []point { return at(r, r.Bandwidth(r.Overall)/perf.MB) }
}
