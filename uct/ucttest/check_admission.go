package ucttest

import (
	"bytes"
	"errors"

	"github.com/weft/weft/uct"
)

var admissionTests = []test{
	{name: "admission/accept", run: testAdmission(false), needs: needs("Request"),
		rule: "Request, Accept and Notify are never refused, and reach the peer with their private data"},
	{name: "admission/delay", run: testAdmission(true), needs: needs("Request"),
		rule: "a request may be answered later, and until then both sides' sends are refused"},
	{name: "admission/reject", run: testReject, needs: needs("Request"),
		rule: "after Reject, the asker's Fail is called with a *RejectedError that holds the private data, and then the peer's"},
	{name: "admission/default", run: testDefaultAdmission, needs: needs("Request"), rule: "without Requested, a request is accepted"},
	{name: "admission/disconnect", run: testDisconnect, needs: needs("Disconnect"),
		rule: "Disconnect follows all earlier messages, ends only its own side's sending, and lets both close with nothing lost"},
}

// eachRequest has f answer requests of several sizes, over each way to connect.
// prepare sets the hooks of the peer's end.
func (t *trial) eachRequest(prepare func(b *end), f func(a, b *end, private []byte)) {
	from := t.open()
	to := t.openPeerOf(from)
	to.onAccept = prepare
	addrs := [][]byte{to.address()}
	if to.Listen != nil {
		addrs = append(addrs, to.listen(new(int)).Address)
	}
	for _, addr := range addrs {
		for _, size := range []int{0, t.size(uct.MaxPrivate), uct.MaxPrivate} {
			t.about("%d bytes of private data", size)
			a, private := from.connect(addr), t.noise(size)
			t.is(a.Request(t.noise(uct.MaxPrivate+1)), uct.ErrTooLarge, "Request with more than MaxPrivate")
			t.ok(lend(private, a.Request), "Request")
			t.is(a.AMShort(1, 0, nil), uct.ErrNoResource, "the asker's AMShort before the answer")
			f(a, to.accepted(), private)
		}
	}
}

// lend passes entry a copy of private that lasts only for the call.
func lend(private []byte, entry func([]byte) error) error {
	own := bytes.Clone(private)
	defer clear(own)
	return entry(own)
}

func testAdmission(delay bool) func(*trial) {
	return func(t *trial) {
		answer := t.noise(uct.MaxPrivate)
		accept := func(b *end) {
			err := lend(answer, b.Accept)
			t.expect(err == nil, "Accept gave %s", describe(err))
		}
		t.eachRequest(func(b *end) {
			if !delay {
				b.onRequested = func() { accept(b) }
			}
		}, func(a, b *end, private []byte) {
			if b.awaitEvent("Requested", private); delay {
				t.settle()
				t.require(len(a.events) == 0, "the asker got an up-call before the answer")
				t.is(a.AMShort(1, 0, nil), uct.ErrNoResource, "the asker's AMShort before the answer")
				t.is(b.AMShort(1, 0, nil), uct.ErrNoResource, "the peer's AMShort before the answer")
				t.is(b.Accept(t.noise(uct.MaxPrivate+1)), uct.ErrTooLarge, "Accept with more than MaxPrivate")
				accept(b)
			}
			first := b.say(8)
			t.require(a.awaitEvent("Accepted", answer).messages == 0, "a message overtook Accept")
			a.receives(first)
			t.ok(a.Notify(), "Notify")
			b.awaitEvent("Notified", nil)
			t.talk(a, b)
		})
	}
}

func testReject(t *trial) {
	t.eachRequest(nil, func(a, b *end, private []byte) {
		b.awaitEvent("Requested", private)
		reason := t.noise(len(private))
		t.ok(lend(reason, b.Reject), "Reject")
		a.awaitFailure()
		rejected, ok := errors.AsType[*uct.RejectedError](a.failure)
		t.require(ok, "Fail was called with %s", describe(a.failure))
		t.same(rejected.Private, reason, "the private data of the rejection")
		b.awaitFailure()
	})
}

func testDefaultAdmission(t *trial) {
	t.eachRequest(func(b *end) { b.noRequested = true }, func(a, b *end, _ []byte) {
		a.awaitEvent("Accepted", nil)
		t.talk(a, b)
	})
}

func testDisconnect(t *trial) {
	a, b := t.pair()
	windows := a.windowsIfAny(b, 64)
	disconnect := func(e *end) []message {
		sent := e.sendMany(100)
		t.ok(e.do("Disconnect", e.Disconnect), "Disconnect")
		return sent
	}
	told := func(e *end, sent []message) {
		got := e.awaitEvent("Disconnected", nil).messages
		t.require(got == len(sent), "Disconnected was called after %d of %d messages", got, len(sent))
		e.receives(sent...)
	}
	forth := disconnect(a)
	a.eachOperation(windows, func(name string, err error) {
		if name != "Flush" && name != "Check" {
			t.is(err, uct.ErrDisconnected, name+" after Disconnect")
		} else if err != uct.ErrInProgress && err != uct.ErrNoResource {
			t.ok(err, name+" after Disconnect")
		}
	})
	told(b, forth)

	back := disconnect(b)
	_ = b.flush() // done or failed, it allows Close
	b.close()
	told(a, back)
}
