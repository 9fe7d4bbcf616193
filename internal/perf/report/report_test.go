package report

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/perf/perftest"
	"github.com/weft/weft/ucp"
)

func plain(_ int, text string) string { return text }

// sample has a different value in every place.
func sample(t *testing.T, o perftest.Options) (perftest.Job, perftest.Result) {
	j, err := o.Job()
	require.NoError(t, err)
	return j, perftest.Result{
		Test: j.Tests[0], Size: 1 << 20, Route: ucp.Route{Protocol: "eager-zcopy", Transports: []string{"tcp", "tcp"}},
		Iterations: 1000, Elapsed: 2 * time.Second,
		Overall: perftest.Pace{Latency: 2e-3, Rate: 500}, Recent: perftest.Pace{Latency: 4e-3, Rate: 250},
		Percentiles: perftest.Percentiles{P50: 1e-6, P90: 3e-6, P99: 5e-6, P999: 7e-6, Max: 9e-6},
	}
}

func TestCSVHasEachFigureInItsColumn(t *testing.T) {
	for threads, last := range map[string]string{"1": "1000,1.000,4000.000,2000.000,250.00,500.00,250,500", "2": "1000,2000.000,500.00,500"} {
		j, r := sample(t, perftest.Options{Test: "tag_bw", Threads: threads})
		var out strings.Builder
		c := CSV{Out: &out, Job: j, FinalOnly: true}
		c.Connected()
		c.Interval(0, r)
		c.Measured(r)
		assert.Equal(t, csvHeading+"\n"+last+"\n", out.String())
	}
}

func TestJSONKeepsItsFields(t *testing.T) {
	j, r := sample(t, perftest.Options{Test: "tag_bw"})
	b, err := json.Marshal(NewDocument(j, []perftest.Result{r}, []Unavailable{{"rc", "no device"}}))
	require.NoError(t, err)
	assert.JSONEq(t, `{
		"results": [{
			"test": "tag_bw", "layer": "ucp", "size": 1048576, "threads": 1, "outstanding": 32,
			"layout": "contig", "wait": "sleep", "verified": false,
			"transports": ["tcp", "tcp"], "protocol": "eager-zcopy", "iterations": 1000, "seconds": 2,
			"latency_ns": {"mean": 2000000, "p50": 1000, "p90": 3000, "p99": 5000, "p99_9": 7000, "max": 9000},
			"messages_per_second": 500, "bytes_per_second": 524288000
		}],
		"unavailable": [{"transport": "rc", "reason": "no device"}]
	}`, string(b))
}

func TestSweepHasEachPercentileInItsColumn(t *testing.T) {
	j, r := sample(t, perftest.Options{Test: "tag_bw", Sizes: "1m"})
	var out strings.Builder
	s := Sweep{Out: &out, Paint: plain, Job: j}
	s.Connected()
	s.Measured(r)
	assert.Contains(t, strings.Join(strings.Fields(out.String()), " "), "size p50 p90 p99 p99.9 max rate bandwidth protocol "+
		"tcp+tcp 1 MiB 1.00 µs 3.00 µs 5.00 µs 7.00 µs 9.00 µs 500 /s 500 MB/s eager-zcopy")
}

// curveOf returns the lines of a curve of latencies, from its top row on.
func curveOf(t *testing.T, latencies map[int]float64) []string {
	j, r := sample(t, perftest.Options{Test: "tag_lat", Sizes: "8,16"})
	var results []perftest.Result
	for size, latency := range latencies {
		r.Size, r.Percentiles.P50 = size, latency
		results = append(results, r)
	}
	var out strings.Builder
	Curves(&out, plain, j, [][]perftest.Result{results})
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")[1:]
	require.Len(t, lines, plotHeight+2)
	for _, line := range lines {
		assert.LessOrEqual(t, utf8.RuneCountInString(line), 80)
	}
	return lines
}

func TestCurveIsLogarithmicOnBothAxes(t *testing.T) {
	lines := curveOf(t, map[int]float64{1: 1e-6, 1 << 10: 1e-4, 1 << 20: 1e-2})
	assert.Regexp(t, `^ +10.0 ms ┤[ ·]{60}●$`, lines[0])
	assert.Regexp(t, `^ +100 µs ┤[ ·]{30}●·*$`, lines[plotHeight/2])
	assert.Regexp(t, `^ +1.00 µs ┤●·*$`, lines[plotHeight-1])
	assert.Equal(t, []string{"1", "B", "1", "KiB", "1", "MiB"}, strings.Fields(lines[plotHeight+1]))
}

func TestCurveTakesAnyFigures(t *testing.T) {
	for _, latencies := range []map[int]float64{{8: 1}, {0: 0, 1: 0}, {0: 1e-9, 1<<30 - 2: 0, 1<<30 - 1: 1e4}} {
		assert.Contains(t, strings.Join(curveOf(t, latencies), ""), "●")
	}
}
