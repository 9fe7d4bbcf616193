package ucttest

import (
	"slices"

	"github.com/weft/weft/uct"
)

var pendingTests = []test{
	{name: "pending/order", run: testPendingOrder, needs: needs("PendingAdd"),
		rule: "queued sends are retried from Progress in order, a refused one keeps its place, and nothing overtakes them"},
	{name: "pending/purge", run: testPendingPurge, needs: needs("PendingAdd"),
		rule: "PendingPurge passes on each entry, oldest first, and neither it nor Close is followed by a retry"},
	{name: "pending/fairness", run: testPendingFairness, needs: needs("PendingAdd"),
		rule: "no endpoint's pending queue starves, among 128 of which some always want more"},
}

// enqueue gets a send refused, and queues retry.
func (s *stream) enqueue(retry func() bool) *uct.Pending {
	e := s.from
	p := &uct.Pending{Retry: func() bool {
		e.calledBack("Retry")
		return retry()
	}}
	for range 1000 {
		s.fill()
		if err := e.PendingAdd(p); err != uct.ErrBusy {
			e.t.ok(err, "PendingAdd")
			return p
		}
	}
	e.t.fail("PendingAdd gives ErrBusy, again and again, right after a refusal")
	return nil
}

func testPendingOrder(t *trial) {
	const count = 100
	a, b := t.pair()
	windows := a.windowsIfAny(b, 64)
	s, finished := t.stream(a, b), 0
	for k := range count {
		// Each needs several sends, so that some are refused half way.
		left := 8
		s.enqueue(func() bool {
			t.expect(k == finished, "entry %d was retried when it was the turn of %d", k, finished)
			for ; left > 0; left-- {
				if !s.next() {
					return false
				}
			}
			finished++
			return true
		})
	}
	a.await("every entry to be retried", func() bool {
		if finished == count {
			return true
		}
		for _, l := range t.offered(everyLayout) {
			x := args{data: make([]byte, 1)}
			if l.remote() {
				if len(windows) == 0 {
					continue
				}
				x.at = pick(t, windows).at(0)
			}
			t.require(a.attempt(l, x) == nil, "%s was not refused, with %d entries queued", l.entry, count-finished)
		}
		return false
	})
	a.await("room to return", s.next)
	s.drain()
}

func testPendingPurge(t *trial) {
	a, b := t.pair()
	s := t.stream(a, b)
	never := func() bool {
		t.expect(false, "an entry was retried after it had been removed")
		return true
	}
	var queued, purged []*uct.Pending
	for range 10 {
		queued = append(queued, s.enqueue(never))
	}
	for range 2 {
		a.PendingPurge(func(p *uct.Pending) { purged = append(purged, p) })
	}
	t.require(slices.Equal(purged, queued), "of %d entries, %d were passed on, or not in order", len(queued), len(purged))
	a.await("room to return", s.next)
	s.drain()

	s.enqueue(never)
	a.close()
	b.awaitFailure()
	t.settle()
}

func testPendingFairness(t *trial) {
	const each = 3
	endpoints := t.count(128)
	from := t.open()
	to := t.openPeerOf(from)
	var streams []*stream
	for range endpoints {
		streams = append(streams, t.stream(t.join(from, to)))
	}
	waiting := 0
	for k, s := range streams {
		if greedy := k == 0 || k == endpoints/2; greedy {
			s.enqueue(func() bool {
				for taken := 0; waiting > 0 && taken < maxBacklog; taken += len(s.data) {
					if !s.next() {
						return false
					}
				}
				return true
			})
			continue
		}
		for range each {
			waiting++
			s.enqueue(func() bool {
				if !s.next() {
					return false
				}
				waiting--
				return true
			})
		}
	}
	t.await("every endpoint's entries to be retried", func() bool { return waiting == 0 })
	for _, s := range streams {
		s.drain()
	}
}
