package tests

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

// These are about shm and tcp.
func init() { notInVM = append(notInVM, "^TestCostOfAnEndpoint") }

// holdings is what a process has, in the units of docs/limits.md.
type holdings struct{ descriptors, goroutines, heapKiB, sharedKiB float64 }

func takeHoldings(t *testing.T) holdings {
	runtime.GC()
	runtime.GC() // for what pools had
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	descriptors, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	status, err := os.ReadFile("/proc/self/status")
	require.NoError(t, err)
	_, rest, _ := strings.Cut(string(status), "RssShmem:")
	shared, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	require.NoError(t, err)
	return holdings{float64(len(descriptors)), float64(runtime.NumGoroutine()), float64(m.HeapAlloc) / 1024, shared}
}

func TestCostOfAnEndpoint(t *testing.T) {
	testenv.Slow(t)
	const pairs = 50
	for name, c := range map[string]struct {
		transport string
		options   []option
		most      holdings // when idle
	}{
		"shm":     {"shm", nil, holdings{1, 0, 16, 8 * float64(os.Getpagesize()) / 1024}},
		"tcp":     {"tcp", nil, holdings{1, 0, 32, 0}},
		"tcp+TLS": {"tcp", []option{mutualTLS()}, holdings{1, 0, 96, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			leaktest.Check(t)
			p := connect(t, c.transport, c.options...)
			p.requireUsable()
			buf := make([]byte, 2*large)
			before := takeHoldings(t)
			var each holdings
			weigh := func() bool {
				now := takeHoldings(t)
				each = holdings{
					(now.descriptors - before.descriptors) / (2 * pairs), (now.goroutines - before.goroutines) / (2 * pairs),
					(now.heapKiB - before.heapKiB) / (2 * pairs), (now.sharedKiB - before.sharedKiB) / (2 * pairs),
				}
				return each.descriptors <= c.most.descriptors+0.05 && each.goroutines <= 0.05
			}
			all := make([]*pair, pairs)
			for k := range all {
				all[k] = p.another()
				all[k].settle()
			}
			require.Eventually(t, weigh, watchdog, time.Millisecond, "%+v", &each)
			t.Logf("idle: %+v", each)
			require.Greater(t, each.descriptors, 0.9)
			require.LessOrEqual(t, each.heapKiB, c.most.heapKiB)
			require.LessOrEqual(t, each.sharedKiB, c.most.sharedKiB+1)

			for _, q := range all {
				for _, side := range []*pair{q, q.reversed()} {
					r := side.b.StartRecv(ucp.Any(), buf)
					side.send(1, payload(1, len(buf)))
					side.finish(r)
				}
			}
			weigh()
			t.Logf("after large messages both ways: %+v", each)
			require.Less(t, each.heapKiB+each.sharedKiB, 4400.0)
			runtime.KeepAlive(buf)
		})
	}
}
