package ucttest

import (
	"net"

	"github.com/weft/weft/am"
	"github.com/weft/weft/uct"
)

var closeTests = []test{
	{name: "close/after-send", run: testCloseAfterSend,
		rule: "Close straight after sending loses at most the last messages, none that were flushed, and the peer's Fail follows"},
	{name: "close/unfinished", run: testCloseUnfinished,
		rule: "Close ends unfinished and later operations with net.ErrClosed, and may be called again"},
	{name: "close/in-upcall", run: testCloseInUpcall, rule: "an up-call may close its endpoint, or another"},
	{name: "close/iface", run: testCloseIface,
		rule: "the interface's Close closes its endpoints, leaves the regions, and may be called again"},
	{name: "close/abort", run: testAbort, needs: needs("Abort"),
		rule: "Abort fires every unfinished completion with an error before it returns, and no up-call follows"},
}

// busy starts, without progress, all that can stay in progress, and returns what has.
func (e *end) busy(windows []*window) (unfinished []*op) {
	add := func(o *op) {
		if o != nil && !o.over {
			unfinished = append(unfinished, o)
		}
	}
	if e.TagRendezvous != nil {
		add(e.attempt(tagRendezvous, e.t.tagArgs(tagRendezvous, 100)))
	}
	for _, l := range e.t.offered(getLayouts, []layout{putZcopy}) {
		for _, w := range windows {
			add(e.attempt(l, args{data: make([]byte, min(e.most(l), int(w.remote.Size))), at: w.at(0)}))
		}
	}
	if e.Flush != nil {
		if o := e.newOp("Flush"); o.try(e.Flush) {
			add(o)
		}
	}
	for k := 0; k < 16 && e.AMZcopy != nil; k++ {
		add(e.attempt(amZcopy, e.t.message(min(e.most(amZcopy), 512<<10)).args()))
	}
	return unfinished
}

func testCloseAfterSend(t *trial) {
	from := t.open()
	to := t.openPeerOf(from)
	for _, count := range []int{1, 10, 300} {
		a, b := t.join(from, to)
		sent := a.sendMany(count)
		a.close()
		b.awaitFailure()
		t.require(len(b.inbox) <= count, "%d messages arrived, of %d", len(b.inbox), count)
		b.receives(sent[:len(b.inbox)]...)

		if a, b = t.join(from, to); a.Flush != nil {
			sent = a.sendMany(count)
			t.ok(a.flush(), "Flush")
			b.say(8) // input that is never read must not cost the peer its own
			a.close()
			b.awaitFailure()
			b.receives(sent...)
		}
	}
	t.about("before the connection stands")
	from.connect(to.address()).close()
	t.settle()
}

func testCloseUnfinished(t *trial) {
	a, b := t.pair()
	windows := a.windowsIfAny(b, 64<<10)
	unfinished := a.busy(windows)
	for range 2 {
		a.close()
	}
	a.eachOperation(windows, func(name string, err error) { t.is(err, net.ErrClosed, name+" after Close") })
	for _, o := range unfinished {
		t.is(o.err, net.ErrClosed, o.name)
	}
	b.awaitFailure()
	for range 2 {
		b.close()
	}
}

func testCloseInUpcall(t *trial) {
	a, b := t.pair()
	c, d := t.join(a.node, b.node)
	for _, e := range []*end{b, d} {
		e.onReceive = func(_ am.ID, _ uint64, data []byte) bool {
			b.close()
			d.close()
			t.same(data, make([]byte, 8), "after Close, and before Receive returns, its data")
			return true
		}
	}
	for range 10 {
		a.attempt(amShort, args{data: make([]byte, 8)})
		c.attempt(amShort, args{data: make([]byte, 8)})
	}
	a.awaitFailure()
	c.awaitFailure()
}

func testCloseIface(t *trial) {
	a, b := t.pair()
	own := a.node.expose(allocated, 64, allRights)
	unfinished := a.busy(a.windowsIfAny(b, 64<<10))
	addr := b.node.address()
	a.node.connect(addr) // and one that does not stand yet
	for range 2 {
		a.node.close()
	}
	for _, o := range unfinished {
		t.is(o.err, net.ErrClosed, o.name)
	}
	t.is(a.AMShort(1, 0, nil), net.ErrClosed, "AMShort after the interface's Close")
	_, err := a.node.start(func(up uct.Upcalls) (uct.EndpointOps, error) { return a.node.Connect(addr, up) })
	t.is(err, net.ErrClosed, "Connect after Close")
	a.close()
	own.verify()
	t.require(a.node.memory.Find(own.region.Key()) == own.region, "a region was closed")
	if !t.solitary {
		b.awaitFailure()
	}
}

func testAbort(t *trial) {
	a, b := t.pair()
	unfinished := a.busy(a.windowsIfAny(b, 64<<10))
	b.attempt(amShort, args{})
	t.cancel(a.Abort)
	a.end("Abort")
	for _, o := range unfinished {
		t.require(o.err != nil, "%s gave no error", o.name)
	}
	t.settle()
	a.close()
	b.awaitFailure()
}
