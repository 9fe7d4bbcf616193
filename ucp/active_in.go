package ucp

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/internal/credit"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/wire"
)

// ActiveMessage is what a [Handler] gets from the peer's [Endpoint.SendAM]. It and its bytes are
// valid until the handler returns or, after Keep, until Release.
type ActiveMessage struct {
	From         *Endpoint
	ID           am.ID
	Header, Data []byte

	from    *Endpoint  // a handler may change the fields above
	head    *am.Buffer // holds a header that is not empty, unless brief does
	body    *arrival   // nil if brief has the data, and once a Message has it
	charge  int64      // for all but the body
	link    list.Link[ActiveMessage]
	kept    atomic.Bool // from Keep to Release
	holders int         // its handler and its keeper
	escaped bool        // it was kept, so a late Release must not find it reused
	brief   [maxBrief]byte
}

// maxBrief is the most header and data that lie in the ActiveMessage itself.
const maxBrief = 128

// Keep keeps m valid, and counted against the endpoint's budget, until Release. It is for
// the handler to call.
func (m *ActiveMessage) Keep() {
	if m.from != nil && m.kept.CompareAndSwap(false, true) {
		m.from.engine.Lock()
		m.holders, m.escaped = m.holders+1, true
		m.from.engine.Unlock()
	}
}

// Release ends a Keep. Without one it does nothing.
func (m *ActiveMessage) Release() {
	if m.kept.CompareAndSwap(true, false) {
		e := m.from
		e.engine.Lock()
		e.letGo(m)
		e.engine.Unlock()
	}
}

// activeInbox is an endpoint's active messages, until their handlers have them.
type activeInbox struct {
	actives   list.List[ActiveMessage]
	handling  bool // a handler has one
	inReady   list.Link[Endpoint]
	unhandled uint64
	answered  uint64 // envelopes sent when the last brief message came

	detached                  *am.Buffer // the next envelope's header
	detachedGot, detachedSize int
}

// onHeader takes memory only as bytes come, so a claim costs the peer as much as it does us.
func (e *Endpoint) onHeader(word uint64, data []byte) error {
	offset, size := int64(uint32(word)), int64(word>>32)
	if offset == 0 { // the send of an earlier one may have been cancelled
		e.dropDetached()
		e.detachedSize = int(min(size, e.worker.cfg.maxAM))
	}
	end := e.detachedGot + len(data)
	if size != int64(e.detachedSize) || offset != int64(e.detachedGot) || len(data) == 0 || end > e.detachedSize {
		return fmt.Errorf("%d bytes at offset %d of a header of %d are out of place", len(data), offset, size)
	}
	if old := e.detached; old == nil || end > len(old.Bytes()) {
		if e.detached = e.worker.buffers.Get(int(min(size, 4*int64(end)))); old != nil {
			cpu.Copy(e.detached.Bytes(), old.Bytes()[:offset])
			old.Release()
		}
	}
	e.detachedGot += cpu.Copy(e.detached.Bytes()[offset:], data)
	return e.active.account.Overdraw(0) // its envelope will need some
}

func (e *Endpoint) dropDetached() {
	if e.detached != nil {
		e.detached.Release()
	}
	e.detached, e.detachedGot, e.detachedSize = nil, 0, 0
}

func (e *Endpoint) onActiveEager(word uint64, data []byte) error {
	about, header, data, err := e.splitActive(word, data)
	if err != nil {
		return err
	}
	a, err := e.newActive(about, header, len(data))
	if err == nil {
		e.lane.ledger[receivedActive].add(int(about.HeaderSize) + len(data))
		a.got.Prefix = cpu.Copy(a.keep(), data)
		e.reviewActive()
	}
	return err
}

func (e *Endpoint) onActiveTransfer(word uint64, data []byte, offered bool) error {
	about, header, data, err := e.splitActive(word, data)
	if err != nil {
		return err
	}
	t, err := e.parseTransfer(data, offered)
	if err == nil && t.Size == 0 {
		err = fmt.Errorf("transfer %d has no pieces", t.Number)
	}
	if err != nil {
		return err
	}
	a, err := e.newActive(about, header, t.Size)
	if err != nil {
		return err
	}
	a.expect(t, offered)
	if e.lane.ledger[a.line()].bytes += uint64(about.HeaderSize); e.worker.handlers.of(about.ID).header == nil {
		a.pull()
	}
	e.reviewActive()
	return nil
}

// splitActive cuts the header off an envelope's data, unless it is detached.
func (e *Endpoint) splitActive(word uint64, data []byte) (about wire.Active, header, rest []byte, err error) {
	about = wire.ParseActive(word)
	switch size := int64(about.HeaderSize); {
	case about.Detached && e.detached != nil && size == int64(e.detachedGot) && e.detachedGot == e.detachedSize:
		return about, nil, data, nil
	case !about.Detached && size <= int64(len(data)):
		return about, data[:size], data[size:], nil
	}
	return about, nil, nil, fmt.Errorf("an active message lacks its header of %d bytes", about.HeaderSize)
}

// newActive queues a message, and returns the place for its data.
func (e *Endpoint) newActive(about wire.Active, header []byte, size int) (*arrival, error) {
	w := e.worker
	if total := int64(about.HeaderSize) + int64(size); total > w.cfg.maxAM {
		return nil, fmt.Errorf("an active message of %d bytes, where MaxAMSize is %d", total, w.cfg.maxAM)
	}
	if err := e.active.account.Overdraw(activeCharge(int(about.HeaderSize), size)); err != nil {
		return nil, err
	}
	m := w.spares.active()
	m.From, m.from, m.ID, m.holders, m.charge = e, e, about.ID, 1, credit.Charge(int(about.HeaderSize))
	if about.Detached {
		m.head, e.detached = e.detached, nil
	} else if len(header) > 0 {
		m.head = w.buffers.Keep(header)
	}
	if m.head != nil {
		m.Header = slices.Clip(m.head.Bytes())
	}
	e.dropDetached()
	m.body = e.newArrival(&e.active, uint64(about.ID), size, credit.Charge(size))
	m.body.active = m
	e.actives.PushBack(&m.link, m)
	e.reviewCredit(&e.active)
	return m.body, nil
}

// isBrief reports whether a message of n bytes is in order, and fits in an ActiveMessage.
func (e *Endpoint) isBrief(about wire.Active, n int) bool {
	return n <= maxBrief && int64(n) <= e.worker.cfg.maxAM && uint64(about.HeaderSize) <= uint64(n) && !about.Detached && e.detached == nil
}

// takeBrief is the short way for a small message, and does what onActiveEager would. It
// leaves to that any which is not in order, and returns false.
func (e *Endpoint) takeBrief(word uint64, data []byte) bool {
	about, w := wire.ParseActive(word), e.worker
	if !e.isBrief(about, len(data)) {
		return false
	}
	split := int(about.HeaderSize)
	charge := activeCharge(split, len(data)-split)
	if !e.active.account.TryOverdraw(charge) {
		return false
	}
	m := w.spares.active()
	m.ID, m.holders, m.charge = about.ID, 1, charge
	if !cpu.CopyWords(m.brief[:], data) {
		copy(m.brief[:], data)
	}
	if m.From, m.from, m.Data = e, e, m.brief[split:len(data):len(data)]; split > 0 {
		m.Header = m.brief[:split:split]
	}
	e.arrived++
	e.lane.ledger[receivedActive].add(len(data))
	if e.actives.PushBack(&m.link, m); e.active.account.Short() {
		e.reviewCredit(&e.active)
	}
	if !e.handling && !e.inReady.Linked() {
		e.reviewActive()
	}
	return true
}

// unpack moves a brief message's data to an arrival, with its share of the charge.
func (e *Endpoint) unpack(m *ActiveMessage) *arrival {
	e.arrived-- // it has been counted
	a := e.newArrival(&e.active, uint64(m.ID), len(m.Data), credit.Charge(len(m.Data)))
	a.got.Prefix = copy(a.keep(), m.Data)
	m.charge -= a.charge
	return a
}

// dropActive frees a message that no handler will get.
func (e *Endpoint) dropActive(m *ActiveMessage) {
	e.actives.Remove(&m.link)
	e.letGo(m)
}

func (e *Endpoint) letGo(m *ActiveMessage) {
	if m.holders--; m.holders > 0 {
		return
	}
	e.freeCredit(&e.active, m.charge)
	if m.head != nil {
		m.head.Release()
		m.head = nil
	}
	if m.body != nil {
		m.body.discard()
		m.body = nil
	}
	if !m.escaped {
		m.From, m.Header, m.Data, m.from = nil, nil, nil, nil
		e.worker.spares.putActive(m)
	}
}

// dropActives follows Close.
func (e *Endpoint) dropActives() {
	for m := e.actives.Front(); m != nil; m = e.actives.Front() {
		e.dropActive(m)
	}
	e.dropDetached()
	e.worker.ready.Remove(&e.inReady)
}
