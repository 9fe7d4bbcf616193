package ucttest

import (
	"runtime"

	"github.com/weft/weft/am"
	"github.com/weft/weft/uct"
)

var allocationTests = []test{{name: "allocation/steady", run: testAllocations,
	rule: "operations and Progress allocate nothing in steady state"}}

// allocatesNothing goes by the best of several counts, which leaves out warming up,
// and what the rest of the process allocates.
func (t *trial) allocatesNothing(what string, round func()) {
	const tries, rounds = 8, 50
	var before, after runtime.MemStats
	for range tries {
		runtime.ReadMemStats(&before)
		for range rounds {
			round()
		}
		// The race detector has a sync.Pool drop a quarter of what it is given.
		if runtime.ReadMemStats(&after); after.Mallocs-before.Mallocs < rounds/2 {
			return
		}
	}
	t.fail("%s makes %d allocations in %d rounds", what, after.Mallocs-before.Mallocs, rounds)
}

func testAllocations(t *trial) {
	a, b := t.pair()
	windows := a.windowsIfAny(b, 64<<10)
	t.allocatesNothing("an idle Progress", func() { t.idler.reset(); t.step() })

	// The suite's own bookkeeping allocates, so this test does without.
	done := uct.Completion{Func: func(error) {}}
	run := func(c call) {
		var err error
		a.await("room", func() bool {
			done.Count = 1
			err = c(&done)
			return err != uct.ErrNoResource
		})
		if err == uct.ErrInProgress {
			a.await("a completion", func() bool { return done.Count == 0 })
			err = done.Err
		}
		if err == nil || !a.lacks(uct.RemoteAtomic, err) {
			t.ok(err, "an operation")
		}
	}
	arrived := false
	b.onReceive = func(_ am.ID, _ uint64, data []byte) bool {
		if arrived = true; b.Keep != nil {
			b.Keep(data).Release()
		}
		return true
	}
	r := uct.TagRecv{Buf: make([]byte, 64<<10), Done: func(uct.TagInfo, error) { arrived = true }}
	for _, l := range t.offered(amLayouts, tagLayouts, []layout{tagRendezvous}) {
		for _, size := range []int{8, 64 << 10} {
			x := args{data: make([]byte, min(size, a.most(l)))}
			a.shape(l, &x)
			send := func(done *uct.Completion) error { return l.call(a, &x, done) }
			t.about("%d bytes", len(x.data))
			t.allocatesNothing(l.entry, func() {
				if arrived = false; l.is("Tag") {
					t.ok(b.node.TagRecv(&r), "TagRecv")
				}
				run(send)
				b.await("a message to arrive", func() bool { return arrived })
			})
		}
	}

	fence := func(*uct.Completion) error { return a.Fence() }
	for _, w := range windows {
		t.about("%s", w.name)
		at := w.at(w.word(0))
		for _, x := range a.accesses() {
			access := func(done *uct.Completion) error { return x.call(at, done) }
			t.allocatesNothing(x.name+", with Fence and Flush,", func() {
				if run(access); a.Fence != nil {
					run(fence)
				}
				if a.Flush != nil {
					run(a.Flush)
				}
			})
		}
	}
}
