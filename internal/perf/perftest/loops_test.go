package perftest

import (
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/internal/testenv"
)

// edgeSizes returns the least size of a test, and some that take other protocols.
func edgeSizes(test Test) string {
	switch op := test.Pattern.Shape().Op; {
	case op == perf.OpAtomic:
		return "4,8"
	case test.Layer == UCT && op == perf.OpActive:
		return "8,9,4001"
	case test.Layer == UCT:
		return "1,8,4001"
	case op == perf.OpTag || op == perf.OpActive:
		return "0,1,300001,8"
	}
	return "1,300001,8"
}

// The warm-up makes several runs, and anything left over from one would end the next early or hang it.
func TestEveryVariantRuns(t *testing.T) {
	variants(t, func(t *testing.T, line string) {
		leaktest.Check(t)
		if !strings.Contains(line, "-s ") {
			line += " --sizes " + edgeSizes(jobOf(t, line+" -x tcp").Tests[0])
		}
		for k, transport := range localTransports() {
			ways := []string{"", "--verify"}
			if k > 0 && !testenv.Full() {
				ways = ways[1:]
			}
			for _, verify := range ways {
				var out results
				j := jobOf(t, line+" -n 7 -w 3 -x "+transport+" "+verify)
				clientErr, serverErr := play(t, j, host{}, host{}, &out)
				require.NoError(t, clientErr, transport, verify)
				require.NoError(t, serverErr, transport, verify)
				require.Len(t, out.all, len(j.Sizes))
				for k, r := range out.all {
					assert.Equal(t, []any{j.Sizes[k], 7, transport}, []any{r.Size, r.Iterations, r.Route.Transports[0]})
				}
			}
		}
	})
}

// The byte that ucp_put_lat and put_lat watch goes round after 256.
func TestMarksWrapAround(t *testing.T) {
	for _, line := range []string{"-t put_lat", "-t put_lat --verify", "-t ucp_put_lat", "-t ucp_put_lat --verify"} {
		clientErr, serverErr := play(t, jobOf(t, line+" -n 260 -w 0 -x "+localTransports()[0]), host{}, host{}, new(results))
		require.NoError(t, clientErr, line)
		require.NoError(t, serverErr, line)
	}
}

// Both sides are in this process, so the count covers both. A run may allocate for its set-up, and
// pools grow whenever more is in flight than ever before. A loop's own would show in every run.
func TestLoopsAllocateNothing(t *testing.T) {
	const iterations, runs = 150, 10
	variants(t, func(t *testing.T, line string) {
		j := jobOf(t, line+" -w 0 -x "+localTransports()[0])
		j.Sizes, j.Iterations = slices.Repeat(j.Sizes, runs), iterations
		var m runtime.MemStats
		least := uint64(math.MaxUint64)
		out := results{measured: func() {
			before := m.Mallocs
			runtime.ReadMemStats(&m)
			least = min(least, m.Mallocs-before)
		}}
		clientErr, serverErr := play(t, j, host{}, host{}, &out)
		require.NoError(t, clientErr)
		require.NoError(t, serverErr)
		assert.Less(t, least, uint64(iterations))
	})
}
