package ucttest

import (
	"bytes"
	"errors"
	"math"

	"github.com/weft/weft/atomics"
	"github.com/weft/weft/uct"
)

const ruleDenied = " gives ErrAccess, and leaves the target unchanged and the endpoint usable"

var accessTests = []test{
	{name: "access/bounds", run: withAccesses(testBounds), needsAccess: true,
		rule: "whatever the initiator believes, an access out of bounds" + ruleDenied},
	{name: "access/rights", run: withAccesses(testRights), needsAccess: true,
		rule: "whatever the initiator believes, an access without the right" + ruleDenied},
	{name: "access/alignment", run: withAccesses(testAlignment), needsAccess: true,
		rule: "whatever the initiator believes, a misaligned atomic" + ruleDenied},
	{name: "access/key", run: withAccesses(testKey), needsAccess: true,
		rule: "an access with a wrong or revoked key" + ruleDenied},
	{name: "access/close", run: withAccesses(testCloseRace), needsAccess: true,
		rule: "from the return of Region.Close no peer reads or changes the memory, and accesses under way succeed or give ErrAccess"},
}

func unsupported(err error) bool { return errors.Is(err, errors.ErrUnsupported) }

// access is one way to touch a word of a region.
type access struct {
	name string
	need uct.Access
	size int
	call func(at uct.Target, done *uct.Completion) error
}

// accesses returns every way that the table has.
func (e *end) accesses() (all []access) {
	for _, l := range e.t.offered(putLayouts, getLayouts) {
		need, x := uct.RemoteRead, args{data: bytes.Clone(e.t.noise(min(8, e.most(l))))}
		if e.shape(l, &x); l.is("Put") {
			need = uct.RemoteWrite
		}
		all = append(all, access{l.entry, need, len(x.data), func(at uct.Target, done *uct.Completion) error {
			x.at = at
			return l.call(e, &x, done)
		}})
	}
	for _, width := range []uint8{4, 8} {
		in, old := atomics.Instruction{Op: atomics.Add, Width: width, Value: 1}, new(uint64)
		if e.AtomicPost != nil {
			all = append(all, access{"AtomicPost", uct.RemoteAtomic, int(width),
				func(at uct.Target, _ *uct.Completion) error { return e.AtomicPost(in, at) }})
		}
		if e.AtomicFetch != nil {
			all = append(all, access{"AtomicFetch", uct.RemoteAtomic, int(width),
				func(at uct.Target, done *uct.Completion) error { return e.AtomicFetch(in, at, old, done) }})
		}
	}
	return all
}

// outcome returns an access's error, from wherever it may come.
func (e *end) outcome(x access, at uct.Target, withDone bool) error {
	err := e.newOp(x.name).start(func(done *uct.Completion) error {
		if withDone {
			return x.call(at, done)
		}
		if err := x.call(at, nil); err != uct.ErrInProgress {
			return err
		}
		return nil
	}).wait()
	flushed := e.flush()
	if err == nil {
		return flushed
	}
	e.t.ok(flushed, "after "+x.name+" had reported its own error, Flush")
	return err
}

// denied requires that an access fails, with a completion and without.
func (e *end) denied(x access, remote uct.Remote, offset int64) {
	for _, withDone := range []bool{true, false} {
		if err := e.outcome(x, uct.Target{Remote: &remote, Offset: offset}, withDone); !e.lacks(x.need, err) {
			e.t.is(err, uct.ErrAccess, x.name)
		}
	}
}

// lacks reports whether err is a bare table's way to say that it has no such atomic.
func (e *end) lacks(need uct.Access, err error) bool {
	return e.t.test.bare && need == uct.RemoteAtomic && err == errors.ErrUnsupported
}

// withAccesses runs f on a pair, which must still work afterwards.
func withAccesses(f func(t *trial, a, b *end, all []access)) func(*trial) {
	return func(t *trial) {
		a, b := t.pair()
		f(t, a, b, a.accesses())
		t.about("afterwards")
		t.ok(a.flush(), "Flush")
		t.talk(a, b)
	}
}

func testBounds(t *trial, a, b *end, all []access) {
	const size = 1000
	for _, w := range a.windows(b, size) {
		forged := w.remote
		forged.Size = math.MaxInt64
		for _, x := range all {
			offsets := []int64{int64(w.word(size)), 1 << 32, math.MaxInt64 - 15, math.MaxInt64, -8, math.MinInt64}
			if x.need != uct.RemoteAtomic {
				offsets = append(offsets, int64(size-x.size+1))
			}
			for _, offset := range offsets {
				t.about("offset %d of %s of %d bytes", offset, w.name, size)
				a.denied(x, w.remote, offset)
				a.denied(x, forged, offset)
				w.verify()
			}
		}
		// No piece of a large put may land if its end is out of bounds.
		if t.offers("PutZcopy") && a.most(putZcopy) > size {
			t.about("a large put that starts inside %s", w.name)
			x := args{data: t.noise(min(a.most(putZcopy), 1<<20)), at: uct.Target{Remote: &forged}}
			t.is(a.issue(putZcopy, x, nil).wait(), uct.ErrAccess, "PutZcopy")
			w.verify()
		}
	}
}

func testRights(t *trial, a, b *end, all []access) {
	for _, from := range origins {
		for rights := range allRights {
			w := a.window(b, from, 64, rights)
			if w == nil {
				continue
			}
			t.about("%s", w.name)
			forged := w.remote
			if trusted := from == allocated && rights == readWrite; !trusted {
				forged.Access = allRights
			}
			for _, x := range all {
				if rights&x.need == 0 {
					a.denied(x, w.remote, int64(w.word(0)))
					a.denied(x, forged, int64(w.word(0)))
				}
			}
			w.verify()
		}
	}
}

func testAlignment(t *trial, a, b *end, all []access) {
	for _, w := range a.windows(b, 64) {
		for _, x := range all {
			for by := 1; x.need == uct.RemoteAtomic && by < x.size; by++ {
				t.about("a word of %d bytes that is off by %d, in %s", x.size, by, w.name)
				forged := w.remote
				forged.Skew = (forged.Skew + 8 - uint8(by)) % 8
				a.denied(x, w.remote, int64(w.word(0)+by))
				a.denied(x, forged, int64(w.word(0)+by))
			}
		}
		w.verify()
	}
}

func testKey(t *trial, a, b *end, all []access) {
	for _, w := range a.windows(b, 64) {
		t.about("a wrong key for %s", w.name)
		offset, forged := int64(w.word(0)), w.remote
		forged.Key[t.rng.IntN(len(forged.Key))] ^= 1 << t.rng.IntN(8)
		// A native Attach may have traded the key for a handle, and look at it no more.
		if !t.native.has("Attach") || errors.Is(a.outcome(all[0], uct.Target{Remote: &forged, Offset: offset}, true), uct.ErrAccess) {
			for _, x := range all {
				a.denied(x, forged, offset)
			}
			w.verify()
		}
		copy(w.model, w.bytes)

		t.about("the revoked key of %s", w.name)
		t.ok(w.region.Close(), "Region.Close")
		for _, x := range all {
			a.denied(x, w.remote, offset)
		}
		if w.origin != allocated {
			w.verify()
		}
	}
}

func testCloseRace(t *trial, a, b *end, _ []access) {
	const size, open, secret = 2 << 20, 0x11, 0xee
	opened, secrets := bytes.Repeat([]byte{open}, size), bytes.Repeat([]byte{secret}, size)
	layouts := t.offered(putLayouts, getLayouts)
	for round := 0; round < 6*len(origins) && len(layouts) > 0; round++ {
		w := a.window(b, origins[round%len(origins)], size, allRights)
		if w == nil {
			continue
		}
		t.about("%s", w.name)
		copy(w.bytes, opened)
		var ops []*op
		var buffers [][]byte
		for range 6 {
			l := pick(t, layouts)
			data := bytes.Clone(opened[:min(a.most(l), size)])
			ops, buffers = append(ops, a.issue(l, args{data: data, at: w.at(0)}, nil)), append(buffers, data)
		}
		for range round / len(origins) {
			t.step()
		}
		t.cancel(func() { t.ok(w.region.Close(), "Region.Close") })
		if w.origin != allocated {
			copy(w.bytes, secrets)
		}
		for k, o := range ops {
			if err := o.wait(); err != nil {
				t.is(err, uct.ErrAccess, o.name)
			}
			t.require(bytes.IndexByte(buffers[k], secret) < 0, "%s read what was written after Close", o.name)
		}
		if err := a.flush(); err != nil {
			t.is(err, uct.ErrAccess, "Flush")
		}
		if w.origin != allocated {
			t.same(w.bytes, secrets, "after Close, the memory")
		}
	}
}
