package ucttest

import "github.com/weft/weft/uct"

const ruleFailure = ": Fail is called once, unfinished completions fire and later operations fail with its error, and other pairs are unharmed"

var failureTests = []test{
	{name: "failure/check", run: testCheck, needs: needs("Check"), rule: "Check on a live endpoint returns nil, and the peer sees nothing of it"},
	{name: "failure/closed", run: testPeerClosed, rule: "when the peer closes" + ruleFailure},
	{name: "failure/killed", run: testPeerKilled, rule: "when the peer's process is killed" + ruleFailure},
}

// eachOperation calls once each entry that sends, and passes f the result.
func (e *end) eachOperation(windows []*window, f func(name string, err error)) {
	try := func(name string, c call) {
		if e.t.offers(name) {
			f(name, c(&uct.Completion{Count: 1, Func: func(error) {}}))
		}
	}
	for _, l := range e.t.offered(amLayouts, tagLayouts, []layout{tagRendezvous}) {
		x := args{data: make([]byte, 1)}
		e.shape(l, &x)
		try(l.entry, func(done *uct.Completion) error { return l.call(e, &x, done) })
	}
	for _, w := range windows {
		for _, x := range e.accesses() {
			try(x.name, func(done *uct.Completion) error { return x.call(w.at(-int(w.remote.Skew)&7), done) })
		}
		try("Attach", func(done *uct.Completion) error { return e.Attach(w.remote.Key, new(uct.Remote), done) })
	}
	try("TagRequest", func(*uct.Completion) error { return e.TagRequest(0, nil) })
	try("Fence", func(*uct.Completion) error { return e.Fence() })
	try("Check", func(*uct.Completion) error { return e.Check() })
	try("Flush", e.Flush)
}

func testCheck(t *trial) {
	a, b := t.pair()
	for range 10 {
		t.ok(a.Check(), "Check")
	}
	b.receivesNothing()
	s := t.stream(a, b)
	s.fill()
	t.ok(a.Check(), "Check with no room")
	s.drain()
}

// outlive requires that a, which has been given work, notices that end has ended its
// peer. Another connection of a's interface must go on.
func (t *trial) outlive(a *end, windows []*window, end func()) {
	c, d := t.join(a.node, t.openPeerOf(a.node))
	before := c.sendMany(10)
	unfinished := a.busy(windows)
	end()
	if a.Check != nil {
		_ = a.Check() // it may know already
	}
	a.awaitFailure()
	for _, o := range unfinished {
		// Some may have got through, but nobody has posted a receive.
		if o.err != nil || o.name == tagRendezvous.entry {
			t.is(o.err, a.failure, "an unfinished "+o.name)
		}
	}
	a.eachOperation(windows, func(name string, err error) { t.is(err, a.failure, name+" after Fail") })
	t.settle()
	a.close()
	t.about("another connection")
	d.receives(before...)
	t.talk(c, d)
}

func testPeerClosed(t *trial) {
	a, b := t.pair()
	windows := a.windowsIfAny(b, 64<<10)
	if !t.offers(needsTags...) {
		t.outlive(a, windows, b.close)
		return
	}
	var r *receive
	_, _, offer := b.offer(a, 1<<20)
	t.outlive(a, windows, func() {
		r = a.fetch(offer)
		b.close()
	})
	t.about("")
	t.is(r.wait(), a.failure, "a receive that was fetching from the peer")
}

func testPeerKilled(t *trial) {
	n := t.open()
	peer := t.startPeer()
	if err := n.Reachable(peer.address); err != nil {
		t.note("the peer's end is closed abruptly instead, as Reachable refuses another process: %v", err)
		peer.kill()
		a, b := t.join(n, t.openPeerOf(n))
		t.outlive(a, a.windowsIfAny(b, peerRegionSize), b.close)
		return
	}

	a := n.connect(peer.address)
	for _, size := range t.sizes(uct.MinShort) {
		a.receives(a.say(size))
	}
	var windows []*window
	if a.Attach != nil && t.offers("PutShort", "GetShort") {
		w := &window{t: t, model: make([]byte, peerRegionSize)}
		if err := a.attach(peer.key, &w.remote); !t.test.bare || !unsupported(err) {
			t.ok(err, "Attach")
			size := min(a.most(putShort), a.most(getShort), peerRegionSize)
			succeeds(a.put(putShort, w, 0, size, nil))
			a.fence()
			succeeds(a.get(getShort, w, 0, size))
			windows = append(windows, w)
		}
	}
	t.outlive(a, windows, peer.kill)
}
