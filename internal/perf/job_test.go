package perf

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/perf/stopwatch"
)

func TestWarmUpGivesItsFastestRun(t *testing.T) {
	total := 0
	best, last, err := Job{WarmUpLaps: 10 * maxWarmUpLaps}.warmUp(func(l stopwatch.Limit) (Result, error) {
		total += l.Laps
		if l.Laps == 8 {
			return Result{Messages: l.Laps, Elapsed: time.Nanosecond}, nil
		}
		return Result{Messages: l.Laps, Elapsed: time.Second}, nil
	})
	require.NoError(t, err)
	assert.Equal(t, 8, best.Messages)
	assert.Equal(t, 8192, last)
	assert.GreaterOrEqual(t, total, maxWarmUpLaps)
}

func TestLoopSettlesEveryRun(t *testing.T) {
	var calls []string
	call := func(name string, err error) func() error {
		return func() error { calls = append(calls, name); return err }
	}
	r, err := Job{Pattern: PingPong, Size: 8}.Loop(call("lap", nil), call("settle", nil))
	require.NoError(t, err)
	assert.Equal(t, []string{"lap", "settle", "lap", "settle"}, calls)
	assert.Equal(t, 2, r.Messages)

	_, err = Job{}.Loop(call("lap", nil), call("settle", io.ErrClosedPipe))
	require.ErrorIs(t, err, io.ErrClosedPipe)
}

func TestTakeJobsAnswersEachOnALine(t *testing.T) {
	do := func(j Job) (Result, error) {
		if j.Size == 0 {
			return Result{}, errors.New("no size")
		}
		return Result{Size: j.Size}, nil
	}
	var out strings.Builder
	require.NoError(t, TakeJobs(strings.NewReader(`{"Size":3} {"Size":4}`), &out, do))
	assert.Regexp(t, `^\n\{"Size":3,.*\n\{"Size":4,.*\n$`, out.String())
	require.EqualError(t, TakeJobs(strings.NewReader(`{}`), io.Discard, do), "no size")
	require.Error(t, TakeJobs(strings.NewReader(`{`), io.Discard, do))
}

func TestPayloadIsWrittenAndReadInFull(t *testing.T) {
	for _, size := range []int{2, 7, stencil, 3*stencil + 5} {
		b := make([]byte, size)
		WritePayload(b, 9)
		require.Equal(t, strings.Repeat("\x09", size), string(b))
		require.NoError(t, ReadPayload(b))
		b[size-1]++
		require.ErrorIs(t, ReadPayload(b), errDamaged)
	}
}
