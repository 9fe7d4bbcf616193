package perf

import (
	"bufio"
	"encoding/binary"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/perf/stopwatch"
	"github.com/weft/weft/ucp"
)

// server is Serve in a goroutine.
type server struct {
	cfg      ucp.Config
	addr     string
	lifeline io.Closer
	result   chan error
}

func startServer(t *testing.T) *server {
	t.Helper()
	devices, err := net.Interfaces()
	require.NoError(t, err)
	loopback := slices.IndexFunc(devices, func(d net.Interface) bool { return d.Flags&net.FlagLoopback != 0 })
	require.NotEqual(t, -1, loopback)

	stdin, lifeline := io.Pipe()
	announced, stdout := io.Pipe()
	t.Cleanup(func() { lifeline.Close() })
	s := &server{cfg: ucp.Config{Devices: devices[loopback].Name}, lifeline: lifeline, result: make(chan error, 1)}
	go func() {
		err := Serve(t.Context(), s.cfg, stdin, stdout)
		stdout.CloseWithError(err)
		s.result <- err
	}()
	line, err := bufio.NewReader(announced).ReadString('\n')
	require.NoError(t, err)
	s.addr = strings.TrimSpace(line)
	return s
}

func (s *server) dial(t *testing.T) *Client {
	t.Helper()
	c, err := Dial(t.Context(), s.cfg, s.addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// Any message left over from one run would end the next too early or hang it.
func TestRunsLeaveNothingBehind(t *testing.T) {
	s := startServer(t)
	c := s.dial(t)
	for _, size := range []int64{1, 1 << 20, 8} {
		for _, laps := range []int{1, Window - 1, Window, Window + 1} {
			for pattern, messages := range map[Pattern]int{
				PingPong: 2 * laps, Stream: laps, ActivePingPong: 2 * laps, ActiveStream: laps, Put: laps, Get: laps,
				TouchedPingPong: 2 * laps, TouchedStream: laps,
			} {
				r, err := c.run(t.Context(), Order{Pattern: pattern, Size: size}, stopwatch.Limit{Laps: laps, Time: time.Hour})
				require.NoError(t, err)
				assert.Equal(t, messages, r.Messages)
				assert.EqualValues(t, size, r.Size)
				assert.NotEmpty(t, r.Route.Protocol)
			}
		}
	}
	require.NoError(t, c.Close())
	require.NoError(t, <-s.result)
}

func TestMeasureSendsSomethingEvenWithNoTime(t *testing.T) {
	c := startServer(t).dial(t)
	for pattern := range shapes {
		if pattern == AddPingPong {
			continue
		}
		r, err := c.Measure(t.Context(), pattern, 8, 0)
		require.NoError(t, err)
		assert.Positive(t, r.Messages)
	}
}

func TestRemoteLoopsReachTheServersMemory(t *testing.T) {
	c := startServer(t).dial(t)
	run := func(p Pattern, laps int) {
		_, err := c.run(t.Context(), Order{Pattern: p, Size: 8}, stopwatch.Limit{Laps: laps, Time: time.Hour})
		require.NoError(t, err)
	}
	run(FetchAdd, 5)
	run(Get, 1)
	assert.EqualValues(t, 5, binary.NativeEndian.Uint64(c.side.in))
	run(Put, 1)
	run(Get, 1)
	assert.Equal(t, c.side.out, c.side.in)
}

func TestIdleReportsBothSides(t *testing.T) {
	r, err := startServer(t).dial(t).Idle(t.Context(), 20*time.Millisecond)
	require.NoError(t, err)
	assert.Positive(t, r.Costs.Client.Wall)
	assert.Positive(t, r.Costs.Server.Wall)
	assert.NotEmpty(t, r.Route.Transports)
}

func TestServerRefusesBadOrders(t *testing.T) {
	for want, o := range map[string]Order{
		"pattern 99":               {Pattern: 99, Size: 8},
		"4 or 8 bytes, not 5":      {Pattern: FetchAdd, Size: 5},
		"size 0":                   {Pattern: Put},
		"ucp has no loop":          {Pattern: AddPingPong, Size: 8},
		"size 9223372036854775807": {Pattern: Stream, Size: math.MaxInt64},
	} {
		s := startServer(t)
		require.NoError(t, sendControl(t.Context(), s.dial(t).side.ep, o))
		require.ErrorContains(t, <-s.result, want)
	}
}

func TestServerEndsWithItsLifeline(t *testing.T) {
	s := startServer(t)
	require.NoError(t, s.lifeline.Close())
	require.NoError(t, <-s.result)
}
