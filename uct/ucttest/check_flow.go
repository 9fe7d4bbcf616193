package ucttest

import (
	"github.com/weft/weft/am"
	"github.com/weft/weft/uct"
)

var flowTests = []test{
	{name: "flow/exhaustion", run: testExhaustion,
		rule: "when the receiver takes nothing, sends are refused with nothing sent, and later go on with nothing lost"},
	{name: "flow/room", run: testRoom, needs: needs("Room"),
		rule: "Room is zero right after a refusal, and positive on an idle endpoint"},
	{name: "flow/batch", run: testBatch, needs: needs("BeginBatch"),
		rule: "what a batch holds leaves at EndBatch, in order"},
}

// maxBacklog is more than any transport may take for a receiver that makes no progress.
const maxBacklog = 256 << 20

// stream is a flow of numbered messages, which its receiver checks and does not keep.
type stream struct {
	from, to       *end
	data           []byte
	sent, received uint64
}

func (t *trial) stream(from, to *end) *stream {
	s := &stream{from: from, to: to, data: t.noise(min(from.most(amShort), 32<<10))}
	to.onReceive = func(_ am.ID, header uint64, data []byte) bool {
		if header != s.received {
			t.breach(ruleDelivery, "number %d arrived, want %d", header, s.received)
		} else if diff := difference(data, s.data); diff != "" {
			t.breach(ruleDelivery, "the data of number %d %s", header, diff)
		}
		s.received++
		return true
	}
	return s
}

// next sends one message, and reports whether it was taken. An up-call may call it.
func (s *stream) next() bool {
	err := s.from.AMShort(1, s.sent, s.data)
	if err == nil {
		s.sent++
	} else if s.from.node.asleep = false; err != uct.ErrNoResource {
		s.from.t.breach("", "AMShort gave %s, want nil or a bare ErrNoResource", describe(err))
	}
	return err == nil
}

// fill sends, without progress, until it is refused.
func (s *stream) fill() {
	t := s.from.t
	for taken := 0; s.next(); taken += len(s.data) {
		if t.beats.Add(1); taken > maxBacklog {
			t.fail("%d MiB were taken for a receiver that makes no progress", maxBacklog>>20)
		}
	}
}

func (s *stream) drain() {
	s.to.await("every message that was taken to arrive", func() bool { return s.received >= s.sent })
}

func testExhaustion(t *trial) {
	a, b := t.pair()
	forth, back := t.stream(a, b), t.stream(b, a)
	for range 2 {
		forth.fill()
		back.fill()
		a.await("room to return", forth.next)
		b.await("room to return", back.next)
		forth.drain()
		back.drain()
	}
	b.onReceive = nil
	for _, l := range t.offered(amLayouts) {
		t.about("%s", l.entry)
		size := min(a.most(l), 256<<10)
		var sent []message
		for m := t.message(size); a.attempt(l, m.args()) != nil; m = t.message(size) {
			sent = append(sent, m)
			t.require(len(sent)*max(size, uct.MinShort) <= maxBacklog, "it is never refused")
		}
		b.receives(append(sent, a.say(8))...)
	}
}

func testRoom(t *trial) {
	a, b := t.pair()
	a.await("Room to be positive", func() bool { return a.Room() > 0 })
	// Room counts empty messages, so only the refusal of one says that there is none.
	s := t.stream(a, b)
	s.fill()
	empty := 0
	for ; a.AMShort(2, 0, nil) == nil; empty++ {
		t.beats.Add(1)
		t.require(empty < maxBacklog/8, "empty messages are never refused")
	}
	room := a.Room()
	t.require(room == 0, "Room is %d after a refusal", room)
	b.onReceive = func(am.ID, uint64, []byte) bool { return true }
	a.await("Room to be positive again", func() bool { return a.Room() > 0 })
}

func testBatch(t *trial) {
	a, b := t.pair()
	layouts := t.offered(amLayouts)
	for _, count := range []int{0, 1, 2, 50, 2000} {
		var sent []message
		a.BeginBatch()
		for range count {
			l := pick(t, layouts)
			m := t.message(t.size(min(a.most(l), 16<<10)))
			if a.attempt(l, m.args()) == nil {
				break
			}
			sent = append(sent, m)
		}
		a.EndBatch()
		b.receives(sent...)
	}
	t.talk(a, b)
}
