package perf

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/perf/stopwatch"
	"github.com/weft/weft/ucp"
)

func TestResultFigures(t *testing.T) {
	r := Result{Size: 2 << 20, Messages: 1000, Elapsed: 2 * time.Second}
	assert.InEpsilon(t, 0.002, r.Latency(), 1e-9)
	assert.InEpsilon(t, 500, r.Rate(), 1e-9)
	assert.InEpsilon(t, 1000, r.Bandwidth(), 1e-9)
}

func TestCheckTransport(t *testing.T) {
	over := func(names ...string) Result { return Result{Size: 8, Route: ucp.Route{Transports: names}} }
	require.NoError(t, over("tcp", "tcp").CheckTransport("tcp"))
	require.ErrorContains(t, over("tcp").CheckTransport("shm"), `went over ["tcp"], not shm`)
	require.Error(t, over("shm", "tcp").CheckTransport("shm"))
	require.Error(t, over().CheckTransport("shm"))
}

func TestRouteOf(t *testing.T) {
	plan := ucp.Plan{Routes: []ucp.Route{
		{Op: "tag", MinSize: 0, Protocol: "small"},
		{Op: "tag", MinSize: 4096, Protocol: "large"},
		{Op: "am", MinSize: 5000, Protocol: "other"},
	}}
	for size, want := range map[int]string{1: "small", 4095: "small", 4096: "large", 1 << 20: "large"} {
		assert.Equal(t, want, routeOf(plan, "tag", size).Protocol, size)
	}
}

func TestResultsArePerMessage(t *testing.T) {
	var w stopwatch.Watch
	w.Start(stopwatch.Limit{})
	time.Sleep(time.Millisecond)
	w.Lap()
	w.Stop()
	stream, ping := resultOf(w.Reading(), Stream, 8), resultOf(w.Reading(), PingPong, 8)
	assert.Equal(t, []int{1, 2}, []int{stream.Messages, ping.Messages})
	assert.InEpsilon(t, stream.Median()/2, ping.Median(), 1e-9)
}

var sink []byte

func TestUsageCountsAllocations(t *testing.T) {
	u, err := usageOf(func() error {
		for range 100 {
			sink = make([]byte, 64)
		}
		return nil
	})
	require.NoError(t, err)
	assert.GreaterOrEqual(t, u.Allocs, uint64(100))
}
