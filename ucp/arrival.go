package ucp

import (
	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/internal/credit"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/match"
	"github.com/weft/weft/internal/wire"
)

// receiver is an endpoint's incoming side.
type receiver struct {
	tags    tagQueues
	joined  bool   // its messages are offered to the worker's receives too
	arrived uint64 // envelopes so far

	account    credit.Account
	owesCredit bool
	inShort    list.Link[Endpoint]

	incoming map[uint32]*arrival // transfers whose last piece has yet to come
	placed   *arrival            // the one whose memory the transport is reading into
}

// arrival is a message that could not be delivered the moment its envelope came.
// It is queued as unexpected, claimed by a Message, or bound to a receive that
// waits for its pieces. Its memory counts against credit.Charge.
type arrival struct {
	inEndpoint, inWorker match.Entry[arrival]

	from      *Endpoint
	recv      *request   // once bound
	kept      *am.Buffer // holds the payload until then, unless small does
	size, got int
	small     [16]byte
	number    uint32
	offered   bool // its pieces come only when pulled, so it keeps none
	charged   bool
	aborted   bool
}

func (e *Endpoint) onEager(tag uint64, data []byte) error {
	charge := credit.Charge(len(data))
	if err := e.account.Take(charge); err != nil {
		return err
	}
	e.arrived++
	r := e.takePosted(tag)
	if r != nil && r.kind == kindRecv {
		r.fill(e, tag, data)
		e.freeCredit(charge)
		return nil
	}
	a := e.newArrival(tag, len(data))
	a.got = cpu.Copy(a.keep(), data)
	a.route(r)
	return nil
}

func (e *Endpoint) newArrival(tag uint64, size int) *arrival {
	a := e.worker.spares.arrival()
	a.inEndpoint.Tag = tag
	a.from, a.size, a.got = e, size, 0
	a.offered, a.charged, a.aborted = false, true, false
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
	e.reviewCredit()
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
}

func (a *arrival) info() Info { return Info{From: a.from, Tag: Tag(a.inEndpoint.Tag), Size: a.size} }

// handTo gives a, which is in no queue, to a receive or a probe.
func (a *arrival) handTo(r *request) {
	r.info = a.info()
	switch {
	case r.kind == kindProbe:
		r.arrival = a
		r.finish(nil)
	case a.got == a.size:
		r.filled(cpu.Copy(r.buf, a.keep()))
		a.free()
	case !a.flowing():
		r.finish(a.failure())
		a.free()
	default:
		a.bind(r)
	}
}

// release gives back a's buffer and its credit.
func (a *arrival) release() {
	if a.kept != nil {
		a.kept.Release()
		a.kept = nil
	}
	if a.charged {
		a.charged = false
		a.from.freeCredit(chargeOf(a.size, a.offered))
	}
}

func chargeOf(size int, offered bool) int64 {
	if offered {
		return credit.Charge(0)
	}
	return credit.Charge(size)
}

func (a *arrival) free() {
	a.release()
	w := a.from.worker
	a.from, a.recv = nil, nil
	w.spares.putArrival(a)
}

// discard frees a, which is in no queue, and lets its sender succeed.
func (a *arrival) discard() {
	if a.flowing() {
		a.from.lane.post(wire.IDStop, uint64(a.number), nil)
		a.endFlow()
	}
	a.free()
}

func (e *Endpoint) freeCredit(charge int64) {
	e.account.Free(charge)
	if e.account.Plenty() || e.account.Short() {
		e.reviewCredit()
	}
}

// reviewCredit gives credit back at once if there is plenty, and at the next full
// poll if there is little but the peer may be waiting for it.
func (e *Endpoint) reviewCredit() {
	switch {
	case e.owesCredit || e.err != nil:
	case e.account.Plenty():
		e.oweCredit()
	case e.account.Short() && !e.inShort.Linked():
		e.worker.short.PushBack(&e.inShort, e)
		e.worker.engine.Defer()
	}
}

func (e *Endpoint) oweCredit() {
	e.worker.short.Remove(&e.inShort)
	e.owesCredit = true
	e.lane.schedule()
}

// dropUnexpected frees the messages that nobody has received.
func (e *Endpoint) dropUnexpected() {
	for entry := e.tags.unexpected.Front(); entry != nil; entry = e.tags.unexpected.Front() {
		entry.Value.dequeue()
		entry.Value.free()
	}
}
