package ucttest

import (
	"bytes"
	"errors"

	"github.com/weft/weft/uct"
)

var completionTests = []test{
	{name: "completion/shared", run: testSharedCompletion,
		rule: "a completion that operations share is counted down once for each that was in progress"},
	{name: "completion/nil", run: testNilCompletion, needs: needs("Flush"),
		rule: "a nil completion is allowed, and Flush then tells when the operation is done"},
	{name: "reclaim/message", run: testReclaimMessage, needs: needs("Reclaim", "AMZcopy"),
		rule: "Reclaim fires a message's completion before it returns, and the message is still sent"},
	{name: "reclaim/access", run: testReclaimAccess, needs: needs("Reclaim", "PutZcopy", "GetZcopy"),
		rule: "Reclaim cancels the accesses of one completion before it returns, and lets go of their buffers"},
	{name: "reclaim/shared", run: testReclaimShared, needs: needs("Reclaim", "TagRendezvous"),
		rule: "Reclaim and TagRendezvousCancel fire a completion once for each operation that reports to it"},
}

// eachCompleting passes start a call of every layout that takes a completion, and
// returns a check of what they have all done.
func (t *trial) eachCompleting(a, b *end, start func(name string, c call)) (verify func()) {
	const size = 256 << 10
	var checks []func()
	for _, l := range t.offered([]layout{amZcopy, putZcopy}, getLayouts) {
		for range 3 {
			m := t.message(min(a.most(l), size))
			x := m.args()
			x.data = bytes.Clone(m.data)
			if !l.remote() {
				checks = append(checks, func() { b.receives(m) })
			} else if w := a.window(b, pick(t, origins), len(m.data), allRights); w != nil {
				x.at = w.at(0)
				checks = append(checks, func() { t.same(x.data, w.bytes, "against the region, the buffer of "+l.entry) })
			} else {
				continue
			}
			a.shape(l, &x)
			start(l.entry, func(done *uct.Completion) error { return l.call(a, &x, done) })
		}
	}
	return func() {
		for _, check := range checks {
			check()
		}
	}
}

func testSharedCompletion(t *trial) {
	a, b := t.pair()
	fired := 0
	// The test's own count keeps it from firing while operations are still added.
	shared := uct.Completion{Count: 1, Func: func(error) { fired++ }}
	verify := t.eachCompleting(a, b, func(name string, c call) {
		t.ok(a.do(name, func() error {
			shared.Count++
			err := c(&shared)
			if err == uct.ErrInProgress {
				return nil
			}
			shared.Count--
			return err
		}), name)
	})
	a.await("the count to come down", func() bool { return shared.Count <= 1 })
	verify()
	t.settle()
	t.require(shared.Count == 1 && fired == 0, "it was counted down %d times too often", 1-shared.Count)
	t.ok(shared.Err, "an operation")
}

func testNilCompletion(t *trial) {
	a, b := t.pair()
	verify := t.eachCompleting(a, b, func(name string, c call) {
		err := a.do(name, func() error {
			if err := c(nil); err != uct.ErrInProgress {
				return err
			}
			return nil
		})
		t.ok(err, name)
	})
	t.ok(a.flush(), "Flush")
	verify()
}

func (e *end) reclaim(o *op) {
	e.t.cancel(func() { e.Reclaim(&o.done) })
	e.t.require(o.over, "the completion of %s had not fired when Reclaim returned", o.name)
}

func testReclaimMessage(t *trial) {
	a, b := t.pair()
	size := min(a.most(amZcopy), 1<<20)
	var sent []message
	for len(sent)*size < 16<<20 && len(sent) < 1000 {
		m := t.message(size)
		o := a.attempt(amZcopy, m.args())
		if o == nil {
			break
		}
		a.reclaim(o)
		succeeds(o)
		sent = append(sent, m)
	}
	b.receives(append(sent, a.say(8))...)
}

func testReclaimAccess(t *trial) {
	a, b := t.pair()
	size := min(a.most(putZcopy), a.most(getZcopy), 2<<20)
	for _, w := range a.windows(b, size+1) {
		for steps := range 3 {
			t.about("%s, after %d progress calls", w.name, steps)
			reclaim := func(o *op) {
				for range steps {
					t.step()
				}
				a.reclaim(o)
				t.require(o.err == nil || errors.Is(o.err, uct.ErrCanceled), "%s gave %s, want ErrCanceled", o.name, describe(o.err))
			}
			bystander := a.get(getZcopy, w, size, 1)
			dst := make([]byte, size)
			reclaim(a.issue(getZcopy, args{data: dst, at: w.at(0)}, nil))
			clear(dst)
			succeeds(bystander)
			t.ok(a.flush(), "Flush")
			t.same(dst, make([]byte, size), "after Reclaim, the buffer of GetZcopy")

			// The put changes nothing, unless its buffer is read after it has been wiped.
			reclaim(a.issue(putZcopy, args{data: w.model[:size], at: w.at(0)}, nil))
			t.ok(a.flush(), "Flush")
			w.verify()
		}
	}
}

func testReclaimShared(t *trial) {
	a, b := t.pair()
	for _, cancel := range []func(*uct.Completion){a.Reclaim, a.TagRendezvousCancel} {
		shared := uct.Completion{Func: func(error) {}}
		for tag := range uint64(3) {
			a.await("room for TagRendezvous", func() bool {
				err := a.TagRendezvous(tag, nil, []uct.Buffer{{Data: t.noise(8)}}, &shared)
				if err != uct.ErrNoResource {
					t.is(err, uct.ErrInProgress, "TagRendezvous")
				}
				return err != uct.ErrNoResource
			})
			shared.Count++
		}
		cancel(&shared)
		t.require(shared.Count == 0, "the count of 3 is %d when the call returns", shared.Count)
		t.is(shared.Err, uct.ErrCanceled, "the completion")
		cancel(&shared)
		t.talk(a, b)
		t.require(shared.Count == 0, "it fired again later")
	}
}
