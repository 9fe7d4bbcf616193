package ucttest

import (
	"bytes"

	"github.com/weft/weft/uct"
)

// pair returns the two ends of a working connection, the connecting one first.
func (t *trial) pair() (a, b *end) {
	from := t.open()
	return t.join(from, t.openPeerOf(from))
}

// join is pair between given interfaces.
func (t *trial) join(from, to *node) (a, b *end) {
	return t.greet(from.connect(to.address()), to)
}

// greet finds the other end of a, and has a message pass each way.
func (t *trial) greet(a *end, to *node) (_, b *end) {
	hello := a.say(8)
	b = to.accepted()
	b.receives(hello)
	a.receives(b.say(8))
	return a, b
}

// talk requires that a connection works.
func (t *trial) talk(a, b *end) {
	b.receives(a.say(8))
	a.receives(b.say(8))
}

func (n *node) connect(addr []byte) *end {
	n.t.ok(n.Reachable(addr), "Reachable")
	e, err := n.start(func(up uct.Upcalls) (uct.EndpointOps, error) {
		own := bytes.Clone(addr)
		defer clear(own) // it is the caller's again
		return n.Connect(own, up)
	})
	n.t.ok(err, "Connect")
	return e
}

// start makes an endpoint with Connect, Dial or NewEndpoint.
func (n *node) start(entry func(uct.Upcalls) (uct.EndpointOps, error)) (e *end, err error) {
	e = n.newEnd()
	if e.EndpointOps, err = entry(e.upcalls()); err != nil {
		e.end("an error from the entry that was to make the endpoint")
	}
	n.asleep = false
	return e, err
}

// cannotConnect requires that entry fails, at once or through Fail.
func (n *node) cannotConnect(entry func(uct.Upcalls) (uct.EndpointOps, error)) {
	if e, err := n.start(entry); err == nil {
		e.awaitFailure()
		e.close()
	}
	n.t.settle()
}
