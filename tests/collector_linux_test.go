package tests

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

func init() { notInVM = append(notInVM, "^TestGiantMessages") } // it has not the memory

const giant = 1 << 30

// collectUntil forces collections until stop is called, which returns each one's pause.
func collectUntil() (stop func() []time.Duration) {
	ctx, cancel := context.WithCancel(context.Background())
	var pauses []time.Duration
	var wg sync.WaitGroup
	wg.Go(func() {
		for stats := new(debug.GCStats); len(pauses) == 0 || ctx.Err() == nil; time.Sleep(time.Millisecond) {
			runtime.GC()
			debug.ReadGCStats(stats)
			pauses = append(pauses, stats.Pause[0])
		}
	})
	return func() []time.Duration {
		cancel()
		wg.Wait()
		return pauses
	}
}

var playCollected = newChildTask("play amid collections", func(ctx context.Context, p *puppet, c cue) (longest int64, err error) {
	defer collectUntil()()
	err = duets[c.Duet].part(c.Lead)(&voice{ctx: ctx, w: p.w, e: p.e, size: c.Size})
	return p.tripper.longest.Load(), err
}).long()

// A copy or a raw system call cannot be preempted, so a pause is as long as the longest.
func TestGiantMessagesMoveInBoundedSteps(t *testing.T) {
	testenv.Slow(t)
	for _, name := range []string{"rendezvous", "put to Alloc"} {
		t.Run(name, func(t *testing.T) {
			over(t, remoteTransports(), func(t *testing.T, transport string) {
				server, client, _ := twoChildren(t, duetSetup(transport))
				size := fullCount(giant)
				playCollected.start(server, cue{Duet: name, Size: size})
				longest := max(playCollected.run(client, cue{Duet: name, Size: size, Lead: true}), playCollected.finish(server))
				require.Greater(t, longest, int64(4096), "the tripwire saw no piece")
				require.LessOrEqual(t, longest, int64(1<<20))
			})
		})
	}
}

// BenchmarkPausesBySize compares the collector's pauses while a gigabyte moves as one
// message with those while it moves as many, in turns.
func BenchmarkPausesBySize(b *testing.B) {
	from, into := motif(1, giant), motif(2, giant)
	for _, transport := range remoteTransports() {
		b.Run(transport, func(b *testing.B) {
			out, in := benchmarkPair(b, transport)
			var pauses [2][]time.Duration
			for range b.N {
				for k, size := range []int{giant, large} {
					stop := collectUntil()
					for at := 0; at < giant; at += size {
						sent := out.StartSend(1, from[at:][:size])
						sending := async(func() error { return errOf(sent.Wait(b.Context())) })
						require.NoError(b, errOf(in.Recv(b.Context(), only(1), into[at:][:size])))
						require.NoError(b, <-sending)
					}
					pauses[k] = append(pauses[k], stop()...)
				}
			}
			require.NoError(b, checkMotif(into, 1))
			b.ReportMetric(0, "ns/op")
			for k, name := range []string{"1GiB", "1MiB"} {
				for _, p := range []int{50, 99} {
					b.ReportMetric(percentile(pauses[k], p), fmt.Sprintf("%s-p%d-µs", name, p))
				}
			}
			b.ReportMetric(percentile(pauses[0], 99)/percentile(pauses[1], 99), "p99-ratio")
		})
	}
}

func benchmarkPair(b *testing.B, transport string) (dialed, accepted *ucp.Endpoint) {
	var workers [2]*ucp.Worker
	for k := range workers {
		w, err := ucp.NewWorker(config(transport))
		require.NoError(b, err)
		b.Cleanup(func() { require.NoError(b, w.Close()) })
		workers[k] = w
	}
	l, err := workers[1].Listen(anyPort)
	require.NoError(b, err)
	dialed, err = workers[0].Dial(b.Context(), l.Addr().String())
	require.NoError(b, err)
	accepted, err = l.Accept(b.Context())
	require.NoError(b, err)
	require.Equal(b, transport, tagRoutes(dialed)[0].Transports[0])
	return dialed, accepted
}
