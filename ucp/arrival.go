package ucp

import (
	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/internal/credit"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/match"
	"github.com/weft/weft/internal/spans"
	"github.com/weft/weft/internal/wire"
)

// receiver is an endpoint's incoming side.
type receiver struct {
	tags    tagQueues
	joined  bool   // its messages are offered to the worker's receives too
	arrived uint64 // envelopes so far

	inShort list.Link[Endpoint]

	incoming map[uint32]*arrival // transfers whose last piece has yet to come
	islands  int                 // in those

	early     []uint64 // notices that came before it was joined
	unnoticed int      // in the worker's mailbox
	activeInbox
}

// arrival is a message that could not be delivered the moment its envelope came.
// It is queued as unexpected or for a handler, claimed by a Message, or bound to a
// receive that waits for its pieces. Its memory counts against credit.Charge.
type arrival struct {
	inEndpoint, inWorker match.Entry[arrival]

	from    *Endpoint
	recv    *request       // once bound
	active  *ActiveMessage // while that is queued
	kept    *am.Buffer     // holds the payload until it is bound, unless small does
	size    int
	got     spans.Set
	small   [16]byte
	channel *channel
	charge  int64 // that is yet to be freed there

	// These are for a transfer.
	number  uint32
	flowing bool // more pieces can come
	pulled  bool // and they may
	manner  manner
	aborted bool
}

// manner is how a transfer was announced. It is bits, since an arrival has no byte to spare.
type manner uint8

const (
	cameAside manner = 1 << iota
	cameOffered
)

func (e *Endpoint) onEager(tag uint64, data []byte) error {
	charge := credit.Charge(len(data))
	if err := e.tagged.account.Take(charge); err != nil {
		return err
	}
	e.lane.ledger[receivedTagged].add(len(data))
	r := e.takePosted(tag)
	if r != nil && !r.onlyClaims(len(data)) {
		e.arrived++
		r.fill(e, tag, data)
		e.freeCredit(&e.tagged, charge)
		return nil
	}
	a := e.newArrival(&e.tagged, tag, len(data), charge)
	a.got.Prefix = cpu.Copy(a.keep(), data)
	a.route(r)
	return nil
}

func (e *Endpoint) newArrival(c *channel, tag uint64, size int, charge int64) *arrival {
	e.arrived++
	a := e.worker.spares.arrival()
	a.inEndpoint.Tag = tag
	a.from, a.size, a.got.Prefix, a.channel, a.charge, a.aborted = e, size, 0, c, charge, false
	return a
}

// keep returns the memory that holds a's payload until it is received.
func (a *arrival) keep() []byte {
	if a.size <= len(a.small) {
		return a.small[:a.size]
	}
	if a.kept == nil {
		a.kept = a.from.worker.buffers.Get(a.size)
	}
	return a.kept.Bytes()
}

// route hands a new arrival to r or, if r is nil, queues it as unexpected.
func (a *arrival) route(r *request) {
	e := a.from
	if r != nil {
		a.handTo(r)
	} else {
		e.worker.seq++
		e.tags.unexpected.Push(&a.inEndpoint, e.worker.seq)
		if e.joined {
			a.publish()
		}
	}
	e.reviewCredit(&e.tagged)
}

// publish adds a to the worker's unexpected messages.
func (a *arrival) publish() {
	w := a.from.worker
	w.seq++
	a.inWorker.Tag = a.inEndpoint.Tag
	w.tags.unexpected.Push(&a.inWorker, w.seq)
}

func (a *arrival) dequeue() {
	a.from.tags.unexpected.Remove(&a.inEndpoint)
	if a.inWorker.Queued() {
		a.from.worker.tags.unexpected.Remove(&a.inWorker)
	}
}

// join starts delivery, once the user has been given e.
func (e *Endpoint) join() {
	if e.closed { // with its worker, while the call that returns it was being woken
		return
	}
	if e.joined = true; e.err == nil {
		e.lane.live = e
	}
	for entry := e.tags.unexpected.Front(); entry != nil; {
		a := entry.Value
		entry = entry.Next()
		if r := e.takePosted(a.inEndpoint.Tag); r != nil {
			a.dequeue()
			a.handTo(r)
		} else {
			a.publish()
		}
	}
	for _, id := range e.early {
		e.publishNotice(id)
	}
	e.early = nil
	e.reviewActive()
}

func (a *arrival) info() Info { return Info{From: a.from, Tag: Tag(a.inEndpoint.Tag), Size: a.size} }

// handTo gives a, which is in no queue, to a receive or a probe.
func (a *arrival) handTo(r *request) {
	r.info.From, r.info.Tag, r.info.Size = a.from, Tag(a.inEndpoint.Tag), a.size
	switch {
	case r.onlyClaims(a.size):
		r.arrival = a
		r.finish(nil)
	case a.flowing:
		a.bind(r)
	case a.whole():
		r.filled(r.store(0, a.keep()))
		a.free()
	default:
		r.finish(a.failure())
		a.free()
	}
}

// release gives back a's buffer and its credit.
func (a *arrival) release() {
	if a.kept != nil {
		a.kept.Release()
		a.kept = nil
	}
	if charge := a.charge; charge > 0 {
		a.charge = 0
		a.from.freeCredit(a.channel, charge)
	}
}

func (a *arrival) free() {
	a.release()
	w := a.from.worker
	a.from, a.recv, a.active, a.channel = nil, nil, nil, nil
	w.spares.putArrival(a)
}

// discard frees a, which is in no queue, and lets its sender succeed.
func (a *arrival) discard() {
	if a.flowing {
		a.from.lane.post(wire.IDStop, uint64(a.number), nil)
		a.tally(a.from.lane)
		a.endFlow()
	}
	a.free()
}

// dropUnexpected frees the messages that nobody has received.
func (e *Endpoint) dropUnexpected() {
	for entry := e.tags.unexpected.Front(); entry != nil; entry = e.tags.unexpected.Front() {
		entry.Value.dequeue()
		entry.Value.free()
	}
}
