package ucttest

import (
	"bytes"

	"github.com/weft/weft/am"
	"github.com/weft/weft/uct"
)

const (
	ruleFlush = "Flush is done only when every message before it is delivered, and every access finished and visible"
	ruleFence = "the accesses before a Fence take effect before any operation or message after it"
)

var orderTests = []test{
	{name: "flush/endpoint", run: testFlush(false, false), needs: needs("Flush"), rule: ruleFlush},
	{name: "flush/endpoint-polled", run: testFlush(false, true), needs: needs("Flush"), rule: ruleFlush},
	{name: "flush/iface", run: testFlush(true, false), needs: needs("IfaceOps.Flush"), rule: ruleFlush},
	{name: "flush/iface-polled", run: testFlush(true, true), needs: needs("IfaceOps.Flush"), rule: ruleFlush},
	{name: "flush/failed", run: testFlushFailed, needs: needs("IfaceOps.Flush", "IfaceOps.Fence"),
		rule: "the interface's Flush and Fence pass over the endpoints that have failed"},
	{name: "fence/endpoint", run: testFence(false), needs: needs("Fence", "PutShort"), rule: ruleFence},
	{name: "fence/iface", run: testFence(true), needs: needs("IfaceOps.Fence", "PutShort"), rule: ruleFence},
}

// load starts operations of every kind, and returns a check that they are finished.
func (e *end) load(peer *end, windows []*window) (finished func()) {
	t := e.t
	sent := e.sendMany(t.rng.IntN(8))
	var ops []*op
	for _, w := range windows {
		// Accesses are in no order, so each has a part of its own.
		for k, l := range t.offered(putLayouts, getLayouts) {
			offset, size := k*loadPart, t.size(min(e.most(l), loadPart))
			switch {
			case t.rng.IntN(2) == 0:
			case l.is("Put"):
				ops = append(ops, e.put(l, w, offset, size, nil))
			default:
				ops = append(ops, e.get(l, w, offset, size))
			}
		}
		if e.AtomicPost != nil && t.rng.IntN(2) == 0 {
			e.atomic(false, pick(t, operations), 8, w, w.word(loadSize-16))
		}
	}
	return func() {
		t.expect(len(peer.inbox) == len(sent), "Flush was done with %d of %d messages delivered", len(peer.inbox), len(sent))
		peer.inbox = nil
		for _, w := range windows {
			t.same(w.whole, w.wholeModel, "when Flush was done, the target's memory")
		}
		for _, o := range ops {
			t.expect(o.over, "Flush was done before %s", o.name)
			t.expect(o.err == nil, "%s gave %s", o.name, describe(o.err))
		}
	}
}

const (
	loadPart = 64 << 10
	loadSize = 6*loadPart + 16
)

// windowsIfAny is windows for a test that does without if the table has no access.
func (e *end) windowsIfAny(peer *end, size int) []*window {
	if len(e.accesses()) == 0 {
		return nil
	}
	return e.windows(peer, size)
}

func testFlush(whole, polled bool) func(*trial) {
	return func(t *trial) {
		a, b := t.pair()
		pairs, flush := [][2]*end{{a, b}}, a.Flush
		if whole {
			c, d := t.join(a.node, t.openPeerOf(a.node))
			pairs, flush = append(pairs, [2]*end{c, d}), a.node.Flush
		}
		var windows [][]*window
		for _, p := range pairs {
			windows = append(windows, p[0].windowsIfAny(p[1], loadSize))
		}
		for range 30 {
			var checks []func()
			for k, p := range pairs {
				checks = append(checks, p[0].load(p[1], windows[k]))
			}
			o, c := a.node.newOp("Flush"), flush
			o.then = func(error) {
				for _, finished := range checks {
					finished()
				}
			}
			if polled {
				c = func(*uct.Completion) error {
					if err := flush(nil); err != uct.ErrInProgress {
						return err
					}
					return uct.ErrNoResource // which has start call again
				}
			}
			succeeds(o.start(c))
		}
	}
}

func testFlushFailed(t *trial) {
	a, b := t.pair()
	c, d := t.join(a.node, b.node)
	c.say(8)
	d.close()
	c.awaitFailure()
	sent := a.say(8)
	t.ok(a.do("IfaceOps.Fence", a.node.Fence), "IfaceOps.Fence")
	succeeds(a.node.newOp("IfaceOps.Flush").start(a.node.Flush))
	t.require(len(b.inbox) == 1, "Flush was done before a live endpoint's message was delivered")
	b.receives(sent)
}

func testFence(whole bool) func(*trial) {
	const size = 512 << 10
	return func(t *trial) {
		a, b := t.pair()
		fence := a.fence
		if whole {
			fence = func() { t.ok(a.do("IfaceOps.Fence", a.node.Fence), "IfaceOps.Fence") }
		}
		puts, gets, windows := t.offered(putLayouts), t.offered(getLayouts), a.windows(b, size+8)
		for round := 0; round < t.count(60) && len(windows) > 0; round++ {
			w, other := pick(t, windows), pick(t, windows)
			var ops []*op
			put := func() {
				l := pick(t, puts)
				ops = append(ops, a.put(l, w, 0, pick(t, []int{min(a.most(l), size), 1 + t.size(min(a.most(l), size)-1)}), nil))
				fence()
			}

			t.about("puts and gets of the same bytes of %s", w.name)
			for range 2 {
				if put(); len(gets) > 0 {
					l := pick(t, gets)
					ops = append(ops, a.get(l, w, 0, min(a.most(l), size)))
					fence()
				}
			}
			put()
			put()

			// Different regions may be reached in different ways.
			if round%2 == 0 {
				t.about("a put to %s, and then one to %s", w.name, other.name)
				other.model[size]++
				flag := other.model[size:][:1]
				ops = append(ops, a.issue(putShort, args{data: flag, at: other.at(size)}, nil))
				a.await("the later put to land", func() bool { return bytes.Equal(other.bytes[size:][:1], flag) })
				w.verify()
			} else {
				t.about("a put to %s, and then a message", w.name)
				arrived := false
				b.onReceive = func(am.ID, uint64, []byte) bool {
					w.verify()
					arrived = true
					return true
				}
				a.say(8)
				b.await("the message to arrive", func() bool { return arrived })
			}
			succeeds(ops...)
			t.ok(a.flush(), "Flush")
			w.verify()
		}
	}
}
