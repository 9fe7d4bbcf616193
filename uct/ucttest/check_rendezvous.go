package ucttest

import (
	"errors"

	"github.com/weft/weft/uct"
)

var rendezvousTests = []test{
	{name: "rendezvous/expected", run: testRendezvousExpected, needs: needsTags,
		rule: "a rendezvous of any size moves its data to the receive that it matches"},
	{name: "rendezvous/unexpected", run: testRendezvousUnexpected, needs: needsTags,
		rule: "an unexpected rendezvous waits until TagFetch, which is never refused, gives it a receive"},
	{name: "rendezvous/invalid", run: testRendezvousInvalid, needs: needsTags,
		rule: "a rendezvous with a header over MaxTagHeader gives ErrTooLarge"},
	{name: "rendezvous/cancel-send", run: testRendezvousCancel, needs: needsTags,
		rule: "TagRendezvousCancel ends a rendezvous with ErrCanceled before it returns, and its receive fails likewise"},
	{name: "rendezvous/cancel-receive", run: testRendezvousCancelReceive, needs: needsTags,
		rule: "a receive that is cancelled during a rendezvous gets its buffer back, and the sender is not left waiting"},
}

func testRendezvousExpected(t *trial) {
	a, b := t.pair()
	for _, size := range t.sizes(maxSize) {
		t.about("%d bytes", size)
		x := t.tagArgs(tagRendezvous, size)
		r := b.node.post(x.header, 0, size)
		succeeds(a.issue(tagRendezvous, x, nil))
		r.gets(b, tagRendezvous, x)
	}
}

// offer starts a rendezvous that finds no receive.
func (e *end) offer(peer *end, size int) (args, *op, uct.TagInfo) {
	x := e.t.tagArgs(tagRendezvous, size)
	o := e.issue(tagRendezvous, x, nil)
	m := peer.nextUnexpected()
	peer.describes(m.TagInfo, tagRendezvous, x)
	e.t.require(len(m.data) == 0 && !o.over, "it was done, or brought data, before it had a receive")
	return x, o, m.TagInfo
}

func (e *end) fetch(offer uct.TagInfo) *receive {
	r := e.node.newReceive(^offer.Tag, 0, offer.Size) // the tag does not count
	e.t.ok(e.TagFetch(offer, &r.TagRecv), "TagFetch")
	return r
}

func testRendezvousUnexpected(t *trial) {
	a, b := t.pair()
	var fetches []func()
	var checks []func()
	for _, size := range t.sizes(1 << 20) {
		x, o, offer := a.offer(b, size)
		fetches = append(fetches, func() {
			r := b.fetch(offer)
			checks = append(checks, func() { r.gets(b, tagRendezvous, x); succeeds(o) })
		})
	}
	back := t.stream(b, a)
	back.fill()
	for _, k := range t.rng.Perm(len(fetches)) {
		fetches[k]()
	}
	for _, check := range checks {
		check()
	}
	back.drain()
}

func testRendezvousInvalid(t *trial) {
	a, b := t.pair()
	x := args{data: t.noise(8), preface: t.noise(uct.MaxTagHeader + 1)}
	t.is(a.issue(tagRendezvous, x, nil).wait(), uct.ErrTooLarge, "TagRendezvous")
	t.talk(a, b)
	t.require(len(b.unexpected) == 0, "it was sent")
}

func testRendezvousCancel(t *trial) {
	a, b := t.pair()
	cancel := func(o *op) {
		t.cancel(func() { a.TagRendezvousCancel(&o.done) })
		t.require(o.over, "the completion had not fired when TagRendezvousCancel returned")
	}
	kept, bystander, keptOffer := a.offer(b, 100)

	t.about("before it has a receive")
	_, o, offer := a.offer(b, 100)
	cancel(o)
	t.is(o.err, uct.ErrCanceled, "the rendezvous")
	t.settle()
	t.is(b.fetch(offer).wait(), uct.ErrCanceled, "its receive")

	for steps := range 6 {
		t.about("%d progress calls after it got a receive", steps)
		x, o, offer := a.offer(b, 2<<20)
		r := b.fetch(offer)
		for range steps {
			t.step()
		}
		if cancel(o); o.err == nil {
			r.gets(b, tagRendezvous, x)
			continue
		}
		t.is(o.err, uct.ErrCanceled, "the rendezvous")
		t.is(r.wait(), uct.ErrCanceled, "its receive")
	}

	t.about("a rendezvous with another completion")
	b.fetch(keptOffer).gets(b, tagRendezvous, kept)
	succeeds(bystander)
}

func testRendezvousCancelReceive(t *trial) {
	a, b := t.pair()
	for steps := range 6 {
		t.about("after %d progress calls", steps)
		_, o, offer := a.offer(b, 2<<20)
		r := b.fetch(offer)
		for range steps {
			t.step()
		}
		b.node.cancelReceive(r)
		clear(r.Buf)
		for _, err := range []error{r.err, o.wait()} {
			t.require(err == nil || errors.Is(err, uct.ErrCanceled), "one side gave %s", describe(err))
		}
		t.talk(a, b)
		t.same(r.Buf, make([]byte, len(r.Buf)), "after the cancel, the buffer")
	}
}
