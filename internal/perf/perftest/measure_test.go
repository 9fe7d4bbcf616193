package perftest

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/internal/perf/stopwatch"
	"github.com/weft/weft/ucp"
)

// counter is a player whose iterations claim a second each.
type counter struct{ runs []int }

func (c *counter) Run(_ context.Context, _ perf.Order, l stopwatch.Limit) (*stopwatch.Reading, ucp.Route, error) {
	c.runs = append(c.runs, l.Laps)
	span := stopwatch.Span{Laps: l.Laps, Elapsed: time.Duration(l.Laps) * time.Second}
	return &stopwatch.Reading{Span: span, Recent: span}, ucp.Route{}, nil
}

func TestWarmUpAndWindowSetTheRuns(t *testing.T) {
	for line, want := range map[string][]int{
		"-t tag_bw -n 50 -w 0":           {50},
		"-t tag_bw -n 50 -w 10":          {1, 2, 4, 3, 50},
		"-t tag_bw -n 50 -w 1 --time 5s": {1, 5}, // a window would take 32 s
	} {
		j, c := jobOf(t, line), new(counter)
		synctest.Test(t, func(t *testing.T) { // its clock stands still, so no warm-up runs out of time
			require.NoError(t, measureAll(t.Context(), j, []player{c}, newBudget(j, 1), new(results)))
		})
		assert.Equal(t, want, c.runs, line)
	}
}

func TestThreadsAddTheirRatesAndAverageTheirLatencies(t *testing.T) {
	of := func(elapsed time.Duration) *stopwatch.Reading {
		return &stopwatch.Reading{Span: stopwatch.Span{Laps: 100, Elapsed: elapsed}, Recent: stopwatch.Span{Laps: 1, Elapsed: time.Second}}
	}
	r := measurement{test: overview[0], size: 10}.result(ucp.Route{}, of(time.Second), of(4*time.Second))
	assert.Equal(t, []any{100, 4 * time.Second}, []any{r.Iterations, r.Elapsed})
	assert.InEpsilonSlice(t, []float64{250, 0.0125, 2500, 4, 0.5},
		[]float64{r.Overall.Rate, r.Overall.Latency, r.Bandwidth(r.Overall), r.Recent.Rate, r.Recent.Latency}, 1e-9)
}
