package ucttest

import (
	"runtime"
	"time"
)

// step gives each interface one turn. It allocates nothing, and nor does await.
func (t *trial) step() {
	if t.beats.Add(1); t.over.Load() {
		runtime.Goexit()
	}
	events := 0
	for _, n := range t.nodes {
		if !n.held && !n.closed {
			events += n.turn()
		}
	}
	t.idler.after(events)
}

// await makes progress until done, which completes the sentence "waited for".
func (t *trial) await(what string, done func() bool) {
	t.idler.reset()
	var waited time.Duration
	for last := time.Now(); !done(); t.step() {
		// One long stall, as on a loaded machine, is not the transport's doing.
		now := time.Now()
		if waited, last = waited+min(now.Sub(last), t.patience/10), now; waited > t.patience {
			t.timedOut.Store(true)
			t.fail("waited %v for %s", t.patience, what)
		}
	}
}

// settle gives what must not happen the time to happen.
func (t *trial) settle() {
	t.await("Progress to return zero", func() bool { return t.idler.idle > t.idler.spins+3 })
}

const nap = 200 * time.Microsecond

// idler paces one goroutine's polling. Yielding is not enough: with one processor,
// the runtime looks at the network only when no goroutine can run.
type idler struct {
	spins int // idle turns before the first nap
	idle  int
	pokes chan struct{}
	timer *time.Timer
}

func (s *session) newIdler() *idler {
	spins := 2 // without Arm, Wake ends a nap at every event, so spinning gains nothing
	if s.native.has("IfaceOps.Arm") {
		spins = 32
	}
	return &idler{spins: spins, pokes: make(chan struct{}, 1), timer: time.NewTimer(nap)}
}

func (i *idler) reset() { i.idle = 0 }

// poke cuts a nap short. Any goroutine may call it.
func (i *idler) poke() {
	select {
	case i.pokes <- struct{}{}:
	default:
	}
}

// after follows a turn that handled so many events.
func (i *idler) after(events int) {
	switch i.idle++; {
	case events > 0:
		i.reset()
	case i.idle <= i.spins:
		runtime.Gosched()
	default:
		i.timer.Reset(nap)
		select {
		case <-i.pokes:
		case <-i.timer.C:
		}
	}
}
