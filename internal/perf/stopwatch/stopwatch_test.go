package stopwatch

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWatchEndsAtEitherLimit(t *testing.T) {
	var w Watch
	w.Start(Limit{Laps: 2, Time: Forever})
	assert.True(t, w.Lap())
	assert.False(t, w.Lap())

	w.Start(Limit{Laps: 100})
	assert.False(t, w.Lap())
}

func TestWatchReportsUntilItIsAborted(t *testing.T) {
	var w Watch
	var reports []*Reading
	abort := make(chan struct{})
	w.Start(Limit{Laps: math.MaxInt, Time: time.Minute, Abort: abort, Report: func(r *Reading) {
		reports = append(reports, r)
		close(abort)
	}})
	for w.Lap() {
		time.Sleep(time.Millisecond)
	}
	w.Stop()
	require.Len(t, reports, 1)
	first, whole := reports[0], w.Reading()
	assert.GreaterOrEqual(t, first.Elapsed, reportEvery)
	assert.Equal(t, first.Span, first.Recent)
	assert.Positive(t, whole.Recent.Laps)
	assert.Equal(t, Span{first.Laps + whole.Recent.Laps, first.Elapsed + whole.Recent.Elapsed}, whole.Span)
	assert.Greater(t, Percentile(50, whole), 0.0009, "an iteration lasts as long as its sleep")
}

func TestPercentileIsOverAllReadings(t *testing.T) {
	of := func(laps ...uint64) *Reading {
		r := &Reading{secondsPerCount: 1e-4}
		for _, lap := range laps {
			r.lengths.add(lap)
		}
		return r
	}
	a, b := of(10, 20), of(9000, 30, 40)
	assert.InEpsilon(t, 0.001, Percentile(50, a), 1e-9)
	assert.InEpsilon(t, 0.003, Percentile(50, a, b), 1e-9)
	assert.InEpsilon(t, 0.9, Percentile(100, a, b), 0.008)
}

func TestLapAllocatesNothing(t *testing.T) {
	w := new(Watch)
	w.Start(Limit{Laps: math.MaxInt, Time: Forever})
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		w.alarm = 0
		w.Lap()
	}))
}
