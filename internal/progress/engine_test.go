package progress

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// device is a source as strict as a real one: it wakes the engine only if armed,
// once, and any poll disarms it.
type device struct {
	engine Engine
	polls  atomic.Int64

	mu    sync.Mutex
	ready []*Waiter
	armed bool
}

func newDevice(t *testing.T) *device {
	d := new(device)
	require.NoError(t, d.engine.Init(Source{Poll: d.poll, Arm: d.arm, Settle: func() {}}))
	d.engine.Start()
	t.Cleanup(func() { require.NoError(t, d.engine.Close()) })
	return d
}

func (d *device) complete(w *Waiter) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ready = append(d.ready, w); d.armed {
		d.armed = false
		d.engine.Wake()
	}
}

func (d *device) poll(bool) int {
	d.polls.Add(1)
	d.mu.Lock()
	defer d.mu.Unlock()
	n := len(d.ready)
	for _, w := range d.ready {
		d.engine.Signal(w)
	}
	d.ready, d.armed = nil, false
	return n
}

func (d *device) arm() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.armed = len(d.ready) == 0
	return d.armed
}

func (d *device) wait(ctx context.Context, w *Waiter) error {
	d.engine.Lock()
	defer d.engine.Unlock()
	return d.engine.Wait(ctx, w)
}

// inspect reports f's view of the engine without disturbing it.
func (d *device) inspect(f func(*Engine) bool) func() bool {
	return func() bool {
		d.engine.Lock()
		defer d.engine.release()
		return f(&d.engine)
	}
}

const watchdog = 30 * time.Second

func TestNoWaiterIsForgotten(t *testing.T) {
	for _, goroutines := range []int{1, 2, 8} {
		d := newDevice(t)
		var wg sync.WaitGroup
		for g := range goroutines {
			wg.Go(func() {
				rng := rand.New(rand.NewPCG(uint64(g), 0))
				for range 500 {
					w, gap := new(Waiter), time.Duration(rng.Int64N(int64(3*spinFor)))
					ctx, cancel := context.WithCancel(context.Background())
					cancelled := rng.IntN(4) == 0
					go func() {
						for start := time.Now(); time.Since(start) < gap; { //nolint:revive // sleeping is too coarse
						}
						if cancelled {
							cancel()
						} else {
							d.complete(w)
						}
					}()
					stuck := time.AfterFunc(watchdog, func() { panic("a waiter was forgotten") })
					assert.Equal(t, cancelled, d.wait(ctx, w) != nil)
					stuck.Stop()
					cancel()
				}
			})
		}
		wg.Wait()
	}
}

func TestBackgroundTakesOver(t *testing.T) {
	d := newDevice(t)
	for range 20 {
		waited, abandoned := new(Waiter), new(Waiter)
		time.AfterFunc(3*tickEvery, func() { d.complete(waited) }) // long enough to make it dormant
		require.NoError(t, d.wait(t.Context(), waited))
		d.complete(abandoned)
		require.Eventually(t, d.inspect(func(*Engine) bool { return abandoned.Done() }), watchdog, time.Millisecond)
	}
}

func TestIdleEngineNeitherPollsNorTicks(t *testing.T) {
	d := newDevice(t)
	quiet := func() {
		polls, ticks := d.polls.Load(), d.engine.tick.Load()
		time.Sleep(30 * tickEvery)
		require.Equal(t, polls, d.polls.Load())
		require.Equal(t, ticks, d.engine.tick.Load())
	}
	settled := func(f func(*Engine) bool) {
		require.Eventually(t, d.inspect(func(e *Engine) bool { return f(e) && e.armed && e.leader == nil }), watchdog, time.Millisecond)
	}
	settled(func(e *Engine) bool { return e.sleeper == &e.self })
	quiet()

	w, done := new(Waiter), make(chan error)
	go func() { done <- d.wait(context.Background(), w) }()
	settled(func(e *Engine) bool { return e.sleeper == w && e.dormant || e.sleeper == &e.self && w.link.Linked() })
	quiet()
	d.complete(w)
	require.NoError(t, <-done)
}

func TestCompletionWinsOverTheContext(t *testing.T) {
	d := newDevice(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, d.wait(ctx, new(Waiter)), context.Canceled)
	w := new(Waiter)
	d.complete(w)
	require.NoError(t, d.wait(ctx, w))
}

func TestVainSpinsBecomeRare(t *testing.T) {
	var p pacer
	var skips []int
	for range 10 {
		p.missed()
		skips = append(skips, p.skips)
	}
	require.Equal(t, []int{0, 1, 2, 4, 8, 16, 32, 64, 64, 64}, skips)
}

func TestBusyPeerDoesNotHideTheQuietOnes(t *testing.T) {
	for _, skips := range []int{0, 64} {
		var e Engine
		var w Waiter
		require.NoError(t, e.Init(Source{Arm: func() bool { return false }, Settle: func() {}, Poll: func(full bool) int {
			if full {
				e.Signal(&w)
			}
			return 1
		}}))
		ctx, cancel := context.WithTimeout(t.Context(), watchdog)
		e.Lock()
		e.skips = skips
		require.NoError(t, e.Wait(ctx, &w))
		require.NoError(t, ctx.Err())
		e.Unlock()
		cancel()
		require.NoError(t, e.Close())
	}
}

func TestLockExcludes(t *testing.T) {
	d := newDevice(t)
	const goroutines, rounds = 8, 20_000
	count := 0
	var wg sync.WaitGroup
	for range goroutines {
		wg.Go(func() {
			for n := range rounds {
				d.engine.Lock()
				before := count
				if n%100 == 0 {
					runtime.Gosched() // so that others park
				}
				count = before + 1
				d.engine.Unlock()
			}
		})
	}
	wg.Wait()
	require.Equal(t, goroutines*rounds, count)
}
