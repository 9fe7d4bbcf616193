package ucttest

import (
	"encoding/binary"
	"math"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weft/weft/atomics"
	"github.com/weft/weft/uct"
)

var atomicTests = []test{
	{name: "atomic/post", run: func(t *trial) { testInstructions(t, false) }, needs: needs("AtomicPost"),
		rule: "AtomicPost applies each instruction to its word alone"},
	{name: "atomic/fetch", run: func(t *trial) { testInstructions(t, true) }, needs: needs("AtomicFetch"),
		rule: "AtomicFetch applies each instruction to its word alone, and has stored the previous value when it is done"},
	{name: "atomic/invalid", run: testInvalidInstructions, needs: needs("AtomicPost", "AtomicFetch"),
		rule: "an invalid instruction gives an error, and changes nothing"},
	{name: "atomic/contended", run: testContendedAtomics, needs: needs("AtomicFetch"),
		rule: "atomics are atomic with each other and, unless DeviceAtomics says otherwise, with the target's sync/atomic"},
}

var operations = []atomics.Op{atomics.Add, atomics.And, atomics.Or, atomics.Xor, atomics.Swap, atomics.CompareAndSwap}

// load reads a word of the given width.
func load(b []byte, width uint8) uint64 {
	if width == 4 {
		return uint64(binary.NativeEndian.Uint32(b))
	}
	return binary.NativeEndian.Uint64(b)
}

// simulate is Instruction.Apply written anew, so that a fault there cannot hide.
func simulate(in atomics.Instruction, word []byte) (old uint64) {
	old = load(word, in.Width)
	value := in.Value
	switch mask := uint64(math.MaxUint64) >> (64 - 8*in.Width); in.Op {
	case atomics.Add:
		value += old
	case atomics.And:
		value &= old
	case atomics.Or:
		value |= old
	case atomics.Xor:
		value ^= old
	case atomics.CompareAndSwap:
		if old != in.Expect&mask {
			value = old
		}
	}
	if in.Width == 4 {
		binary.NativeEndian.PutUint32(word, uint32(value))
	} else {
		binary.NativeEndian.PutUint64(word, value)
	}
	return old
}

// atomic starts an instruction with random operands on the model and the region. It
// returns nil if a bare table lacks it.
func (e *end) atomic(fetch bool, op atomics.Op, width uint8, w *window, offset int) *op {
	t := e.t
	in := atomics.Instruction{Op: op, Width: width, Value: pick(t, []uint64{t.rng.Uint64(), t.rng.Uint64(), math.MaxUint64}), Expect: t.rng.Uint64()}
	if t.rng.IntN(2) == 0 {
		in.Expect = in.Expect<<(8*width) | load(w.model[offset:], width) // only Width bytes count
	}
	o, c := e.newOp("AtomicPost"), func(*uct.Completion) error { return e.AtomicPost(in, w.at(offset)) }
	if fetch {
		old, want := t.rng.Uint64(), load(w.model[offset:], width)
		o.name, c = "AtomicFetch", func(done *uct.Completion) error { return e.AtomicFetch(in, w.at(offset), &old, done) }
		o.then = func(err error) {
			t.expect(err != nil || old == want, "%v on %d bytes fetched %#x, want %#x", op, width, old, want)
		}
	}
	if e.lacks(uct.RemoteAtomic, o.start(c).err) {
		t.note("%s leaves %v on %d bytes to emulation", o.name, op, width)
		return nil
	}
	simulate(in, w.model[offset:])
	return o
}

func testInstructions(t *trial, fetch bool) {
	a, b := t.pair()
	a.eachWindow(b, 64, uct.RemoteAtomic, func(w *window) {
		for _, op := range operations {
			for _, width := range []uint8{4, 8} {
				t.about("%v on %d bytes of %s", op, width, w.name)
				for range 8 {
					if o := a.atomic(fetch, op, width, w, w.word(0)+int(width)*t.rng.IntN(7)); o != nil {
						succeeds(o)
					}
					t.ok(a.flush(), "Flush")
					w.verify()
				}
			}
		}
	})
}

func testInvalidInstructions(t *trial) {
	a, b := t.pair()
	for _, w := range a.windows(b, 64) {
		for _, in := range []atomics.Instruction{
			{Width: 8, Value: 1}, {Op: atomics.CompareAndSwap + 1, Width: 8, Value: 1},
			{Op: atomics.Add, Value: 1}, {Op: atomics.Add, Width: 2, Value: 1}, {Op: atomics.Add, Width: 16, Value: 1},
		} {
			t.about("%v on %d bytes", in.Op, in.Width)
			at := w.at(w.word(0))
			t.require(a.do("AtomicPost", func() error { return a.AtomicPost(in, at) }) != nil, "AtomicPost took it")
			fetch := func(done *uct.Completion) error { return a.AtomicFetch(in, at, new(uint64), done) }
			t.require(a.newOp("AtomicFetch").start(fetch).wait() != nil, "AtomicFetch took it")
		}
		t.ok(a.flush(), "Flush")
		w.verify()
	}
	t.talk(a, b)
}

func testContendedAtomics(t *trial) {
	const adds = 2000
	a, b := t.pair()
	c, _ := t.join(a.node, b.node)
	a.eachWindow(b, 64, uct.RemoteAtomic, func(w *window) {
		remotes := map[*end]*uct.Remote{a: &w.remote, c: new(w.region.Describe())}
		if c.Attach != nil {
			t.ok(c.attach(w.region.Key(), remotes[c]), "Attach")
		}
		for _, width := range []uint8{4, 8} {
			offset := w.word(0)
			clear(w.bytes)
			stop := func() uint64 { return 0 }
			if !a.node.attr.DeviceAtomics {
				stop = t.contend(w.bytes[offset:], width)
			}
			in := atomics.Instruction{Op: atomics.Add, Width: width, Value: 1}
			olds, ops := make([]uint64, adds), make([]*op, 0, adds)
			for k := range olds {
				e := pick(t, []*end{a, c})
				at := uct.Target{Remote: remotes[e], Offset: int64(offset)}
				o := e.newOp("AtomicFetch").start(func(done *uct.Completion) error { return e.AtomicFetch(in, at, &olds[k], done) })
				if e.lacks(uct.RemoteAtomic, o.err) {
					break
				}
				ops = append(ops, o)
			}
			succeeds(ops...)
			want := uint64(len(ops)) + stop()
			got := load(w.bytes[offset:], width)
			t.require(got == want, "after %d additions to a word of %d bytes, %d of them remote, it holds %d", want, width, len(ops), got)
			seen := make(map[uint64]bool)
			for _, old := range olds[:len(ops)] {
				t.require(!seen[old], "two additions fetched %d", old)
				seen[old] = true
			}
		}
	})
}

// contend has the owner of an aligned word add to it until stop, which says how often.
func (t *trial) contend(word []byte, width uint8) (stop func() uint64) {
	var stopped atomic.Bool
	started, total := make(chan struct{}), make(chan uint64, 1)
	t.spawn(func() {
		var n uint64
		defer func() { total <- n }()
		close(started)
		for p := unsafe.Pointer(&word[0]); !stopped.Load() && !t.over.Load() && n < math.MaxInt32; {
			if width == 4 {
				(*atomic.Uint32)(p).Add(1)
			} else {
				(*atomic.Uint64)(p).Add(1)
			}
			// A single processor must also get to the test, and to the network.
			if n++; n%(1<<14) == 0 {
				time.Sleep(time.Microsecond)
			} else if n%(1<<6) == 0 {
				runtime.Gosched()
			}
		}
	})
	<-started
	return func() uint64 {
		stopped.Store(true)
		return <-total
	}
}
