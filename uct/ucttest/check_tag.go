package ucttest

import (
	"math"
	"net"

	"github.com/weft/weft/uct"
)

var needsTags = needs("TagShort", "IfaceOps.TagRecv")

func tagTests() []test {
	var tests []test
	for _, l := range tagLayouts {
		tests = append(tests, test{name: l.testName("tag"), run: l.testEager, needs: needsTags,
			rule: l.entry + " carries every size up to its limit, to a matching receive or else to Unexpected"})
	}
	return append(tests, []test{
		{name: "tag/matching", run: testMatching, needs: needsTags,
			rule: "messages match, in the order sent, the oldest receive whose tag is equal in every bit not ignored"},
		{name: "tag/truncated", run: testTruncated, needs: needsTags,
			rule: "a message longer than its receive fills it and gives ErrTruncated, and its sender succeeds"},
		{name: "tag/request", run: testTagRequest, needs: needsTags, rule: "TagRequest sends a header alone, of up to MaxTagHeader bytes"},
		{name: "tag/dropped", run: testTagDropped, needs: needsTags, rule: "without Unexpected, a message that no receive matches is dropped"},
		{name: "tag/cancel", run: testTagCancel, needs: needsTags,
			rule: "TagRecvCancel ends an unfinished receive with ErrCanceled before it returns, and Close does with net.ErrClosed"},
	}...)
}

func (l layout) testEager(t *trial) {
	a, b := t.pair()
	for _, size := range t.sizes(a.most(l)) {
		t.about("%d bytes, expected", size)
		x := t.tagArgs(l, size)
		r := b.node.post(x.header, 0, size+t.rng.IntN(2))
		succeeds(a.issue(l, x, nil))
		r.gets(b, l, x)

		t.about("%d bytes, unexpected", size)
		succeeds(b.issue(l, x, nil))
		m := a.nextUnexpected()
		a.describes(m.TagInfo, l, x)
		t.same(m.data, x.data, "the data given to Unexpected")
	}
}

func testMatching(t *trial) {
	a, b := t.pair()
	c, d := t.join(a.node, b.node)
	layouts := t.offered(tagLayouts, []layout{tagRendezvous})
	// Few bits, from both ends of the word, make for many collisions.
	const bits = 1<<63 | 1<<32 | 1
	var posted []*receive
	for round := range 40 {
		for range t.rng.IntN(12) {
			ignore := pick(t, []uint64{0, 0, t.rng.Uint64() & bits, math.MaxUint64})
			posted = append(posted, b.node.post(t.rng.Uint64()&bits, ignore, 8))
		}
		from, to := a, b
		if round%2 == 1 {
			from, to = c, d
		}
		var checks []func()
		for range t.rng.IntN(12) {
			l := pick(t, layouts)
			x := t.tagArgs(l, min(8, from.most(l)))
			x.header &= bits
			from.issue(l, x, nil)
			check := func() { to.describes(to.nextUnexpected().TagInfo, l, x) }
			for k, r := range posted {
				if (r.Tag^x.header)&^r.Ignore == 0 {
					posted, check = append(posted[:k], posted[k+1:]...), func() { r.gets(to, l, x) }
					break
				}
			}
			checks = append(checks, check)
		}
		for _, check := range checks {
			check()
		}
	}
	for _, r := range posted {
		t.require(!r.over, "a receive for %#x, ignoring %#x, matched %#x", r.Tag, r.Ignore, r.got.Tag)
	}
}

func testTruncated(t *trial) {
	a, b := t.pair()
	for _, l := range t.offered(tagLayouts, []layout{tagRendezvous}) {
		size := min(a.most(l), 1<<20)
		for _, room := range []int{0, size / 2, size - 1} {
			t.about("%s of %d bytes into %d", l.entry, size, room)
			x := t.tagArgs(l, size)
			r := b.node.newReceive(x.header, 0, size)
			beyond := r.Buf[room:]
			r.Buf = r.Buf[:room]
			t.ok(b.node.TagRecv(&r.TagRecv), "TagRecv")
			succeeds(a.issue(l, x, nil))
			r.gets(b, l, x)
			t.same(beyond, make([]byte, len(beyond)), "the memory beyond the buffer")
		}
	}
}

func testTagRequest(t *trial) {
	a, b := t.pair()
	request := func(tag uint64, header []byte) error {
		return a.do("TagRequest", func() error { return a.TagRequest(tag, header) })
	}
	t.is(request(0, t.noise(uct.MaxTagHeader+1)), uct.ErrTooLarge, "TagRequest with a long header")
	for _, size := range t.sizes(uct.MaxTagHeader) {
		tag, header := t.rng.Uint64(), t.noise(size)
		r := b.node.post(tag, 0, 8)
		t.ok(request(tag, header), "TagRequest")
		t.ok(request(tag, header), "TagRequest")
		t.ok(r.wait(), "the receive")
		for _, m := range []tagged{r.got, b.nextUnexpected()} {
			t.require(m.Kind == uct.TagRequest && m.Tag == tag && m.From == b.cookie && len(m.data) == 0,
				"it arrived with Kind %d, Tag %#x, From %#x and %d bytes of data", m.Kind, m.Tag, m.From, len(m.data))
			t.same(m.Header, header, "TagInfo.Header")
		}
	}
}

func testTagDropped(t *trial) {
	from := t.open()
	to := t.openPeerOf(from)
	addr := to.address()
	a, err := from.start(func(up uct.Upcalls) (uct.EndpointOps, error) {
		return from.Connect(addr, uct.Upcalls{Receive: up.Receive, Fail: up.Fail, Cookie: up.Cookie})
	})
	t.ok(err, "Connect")
	_, b := t.greet(a, to)
	lost, x := t.tagArgs(tagShort, 1), t.tagArgs(tagShort, 1)
	r := from.post(x.header, 0, 1)
	succeeds(b.issue(tagShort, lost, nil), b.issue(tagShort, x, nil))
	r.gets(a, tagShort, x)
	late := from.post(lost.header, 0, 1)
	t.settle()
	t.require(!late.over, "it matched a later receive")
}

func (n *node) cancelReceive(r *receive) {
	n.t.cancel(func() { n.TagRecvCancel(&r.TagRecv) })
	n.t.require(r.over, "Done had not been called when TagRecvCancel returned")
}

func testTagCancel(t *trial) {
	a, b := t.pair()
	n, x := b.node, t.tagArgs(tagShort, 1)
	first, second := n.post(x.header, 0, 1), n.post(x.header, 0, 1)
	n.cancelReceive(first)
	t.is(first.err, uct.ErrCanceled, "the cancelled receive")
	succeeds(a.issue(tagShort, x, nil))
	second.gets(b, tagShort, x)
	n.cancelReceive(first) // neither is done again
	n.cancelReceive(second)

	first.over = false
	t.ok(n.TagRecv(&first.TagRecv), "posting a receive again")
	n.close()
	t.require(first.over, "Done had not been called when Close returned")
	t.is(first.err, net.ErrClosed, "a receive that was posted at Close")
}
