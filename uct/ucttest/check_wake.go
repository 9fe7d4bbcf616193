package ucttest

import (
	"slices"
	"sync/atomic"

	"github.com/weft/weft/am"
	"github.com/weft/weft/uct"
)

const ruleWake = "an owner that has made progress until idle, and armed, is woken by "

var wakeTests = []test{
	{name: "wake/idle", run: testWakeIdle, rule: "an interface with nothing to do lets its owner sleep"},
	{name: "wake/message", run: testWakeMessage, rule: ruleWake + "a message, even one that came just before Arm"},
	{name: "wake/endpoint", run: testWakeEndpoint, rule: ruleWake + "a new endpoint, and a failed one"},
	{name: "wake/completion", run: testWakeCompletion, needs: needs("Flush"), rule: ruleWake + "a completion"},
	{name: "wake/room", run: testWakeRoom, rule: ruleWake + "the return of room after a refused send"},
	{name: "wake/pending", run: testWakePending, needs: needs("PendingAdd"), rule: ruleWake + "room for a queued send"},
	{name: "wake/rounds", run: testWakeRounds, rule: ruleWake + "every message, however it races with Arm"},
}

// doze makes n a sleeper, and returns once it sleeps. No other interface has a turn
// meanwhile, so that what they do next must wake it.
func (n *node) doze() {
	hold := func(held bool) {
		for _, other := range n.t.nodes {
			other.held = held && other != n
		}
	}
	hold(true)
	n.sleeper, n.asleep = true, false
	n.t.await("Progress to return zero, Arm to succeed, and the descriptor not to be readable",
		func() bool { return n.asleep && !n.signalled() })
	hold(false)
}

func testWakeIdle(t *trial) {
	a, b := t.pair()
	for range 3 {
		t.talk(a, b)
		t.settle()
		a.node.doze()
		b.node.doze()
		a.node.sleeper, a.node.asleep, b.node.sleeper, b.node.asleep = false, false, false, false
	}
}

func testWakeMessage(t *trial) {
	a, b := t.pair()
	n := b.node
	for _, l := range t.offered(amLayouts) {
		for _, size := range t.sizes(min(a.most(l), 1<<20)) {
			t.about("%s of %d bytes, sent after Arm", l.entry, size)
			n.doze()
			b.receives(a.send(l, size))
		}
	}
	if slices.Contains(n.Emulated, "EventFD") {
		t.about("the emulated descriptor")
		n.doze()
		m := a.say(8)
		n.held = true
		t.await("it to be readable, and Wake to be called", func() bool { return readable(n.EventFD()) && n.woken.Load() })
		n.held = false
		b.receives(m)
	}
	t.about("a message sent between Progress and Arm")
	for range 100 {
		m := t.message(8)
		n.asleep = false
		n.beforeArm = func() {
			if a.attempt(amShort, m.args()) != nil {
				n.beforeArm = nil
			}
		}
		b.receives(m)
	}
}

func testWakeEndpoint(t *trial) {
	from := t.open()
	to := t.openPeerOf(from)
	addr := to.address()
	for range 5 {
		to.doze()
		a, b := t.greet(from.connect(addr), to)
		to.doze()
		a.close()
		b.awaitFailure()
		b.close()
	}
	t.about("the connecting side")
	to.sleeper, to.asleep = false, false
	a, sent := from.connect(addr), false
	from.beforeArm = func() { sent = sent || a.attempt(amShort, args{}) != nil }
	from.doze()
	a.await("the connection to stand", func() bool { return sent })
}

func testWakeCompletion(t *trial) {
	a, b := t.pair()
	windows := a.windowsIfAny(b, loadSize)
	for range 20 {
		a.node.sleeper, a.node.asleep = false, false
		finished := a.load(b, windows)
		o := a.newOp("Flush").start(a.Flush)
		a.node.doze()
		b.node.sleeper = true // the target must wake to serve
		succeeds(o)
		finished()
		b.node.sleeper, b.node.asleep = false, false
	}
}

func testWakeRoom(t *trial) {
	a, b := t.pair()
	s := t.stream(a, b)
	for range 3 {
		s.fill()
		sent := false
		a.node.beforeArm = func() { sent = sent || s.next() }
		a.node.doze()
		a.await("a wake-up when there is room", func() bool { return sent })
		a.node.asleep = false
		s.drain()
	}
}

func testWakePending(t *trial) {
	a, b := t.pair()
	s := t.stream(a, b)
	for range 3 {
		sent := false
		s.enqueue(func() bool {
			sent = s.next()
			return sent
		})
		a.node.doze()
		a.await("the entry to be retried", func() bool { return sent })
		s.drain()
	}
}

// testWakeRounds sends each message as the receiver goes to sleep after the last.
// The receiver has a goroutine of its own, unless the two share an interface.
func testWakeRounds(t *trial) {
	rounds := uint64(t.count(100_000))
	if t.test.bare {
		rounds /= 5 // the completed table's rounds have gone through the same Arm and Wake
	}
	a, b := t.pair()
	n, receiver := b.node, t.idler
	var received atomic.Uint64
	b.onReceive = func(am.ID, uint64, []byte) bool {
		received.Add(1)
		t.idler.poke()
		return true
	}
	if n.sleeper = true; !t.solitary {
		n.held, receiver = true, t.newIdler()
		n.idler.Store(receiver)
		t.spawn(func() {
			for !t.over.Load() {
				receiver.after(n.turn())
			}
		})
	}
	for round := range rounds {
		if t.solitary {
			t.await("the owner to sleep", func() bool { return n.asleep })
		}
		for range t.size(256) {
			received.Load() // shifts the send against the receiver's Arm
		}
		a.await("room for AMShort", func() bool {
			err := a.AMShort(1, round, nil)
			if err != uct.ErrNoResource {
				t.ok(err, "AMShort")
			}
			return err == nil
		})
		receiver.poke() // has it look for a signal, and is none itself
		a.await("the sleeping receiver to be woken", func() bool { return received.Load() > round })
	}
}
