package ucp

import (
	"fmt"

	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/internal/wire"
)

// maxIslands bounds, for an endpoint, the stretches of transfers that have come ahead of a
// gap. An honest peer makes one for each piece that a slower rail has in flight.
const maxIslands = 1 << 14

func (e *Endpoint) onStream(tag uint64, data []byte) error { return e.onTransfer(tag, data, false) }
func (e *Endpoint) onOffer(tag uint64, data []byte) error  { return e.onTransfer(tag, data, true) }

func (e *Endpoint) onTransfer(tag uint64, data []byte, offered bool) error {
	t, err := e.parseTransfer(data, offered)
	if err != nil {
		return err
	}
	charge := chargeOf(t.Size, offered)
	if err := e.tagged.account.Take(charge); err != nil {
		return err
	}
	a := e.newArrival(&e.tagged, tag, t.Size, charge)
	a.expect(t, offered)
	a.route(e.takePosted(tag))
	return nil
}

func (e *Endpoint) parseTransfer(data []byte, offered bool) (wire.Transfer, error) {
	t, err := wire.ParseTransfer(data)
	switch {
	case err != nil:
	case e.incoming[t.Number] != nil:
		err = fmt.Errorf("transfer %d was announced twice", t.Number)
	case t.Size == 0 && !offered:
		err = fmt.Errorf("transfer %d has no pieces", t.Number)
	}
	return t, err
}

// expect opens a for the pieces of t. Those of an offer come only once it is pulled.
func (a *arrival) expect(t wire.Transfer, offered bool) {
	e := a.from
	if e.incoming == nil {
		e.incoming = make(map[uint32]*arrival)
	}
	e.incoming[t.Number] = a
	a.number, a.flowing, a.manner, a.pulled = t.Number, true, 0, !offered && !t.Aside
	if t.Aside {
		a.manner = cameAside
	}
	if offered {
		a.manner |= cameOffered
	} else {
		a.pull()
	}
}

func (a *arrival) pull() {
	if !a.pulled {
		a.pulled = true
		a.from.lane.post(wire.IDPull, uint64(a.number), nil)
	}
}

// bind makes r's memory the place for a's pieces, those that have come included.
func (a *arrival) bind(r *request) {
	a.unplace()
	if a.got.Prefix > 0 {
		r.store(0, a.keep()[:a.got.Prefix])
	}
	for from, to := range a.got.Islands {
		r.store(from, a.keep()[from:to])
	}
	a.release()
	a.recv, r.arrival = r, a
	if !a.finishIfFull() {
		a.pull()
	}
}

// unbind moves what has come of a back out of its receive's buffer, which is long enough for all.
func (a *arrival) unbind() {
	a.unplace()
	buf := a.recv.buf
	if a.recv = nil; a.got.Prefix > 0 {
		cpu.Copy(a.keep(), buf[:a.got.Prefix])
	}
	for from, to := range a.got.Islands {
		cpu.Copy(a.keep()[from:], buf[from:to])
	}
}

// finishIfFull completes a's receive if it has all that it can hold.
func (a *arrival) finishIfFull() bool {
	r := a.recv
	n := min(a.size, r.length())
	if a.got.Prefix < n {
		return false
	}
	a.discard()
	r.filled(n)
	return true
}

// target returns the transfer that a piece belongs to, and the piece's offset. There is no
// transfer if it has been discarded.
func (e *Endpoint) target(header uint64, size int) (*arrival, int, error) {
	number, offset := wire.ParsePiece(header)
	a := e.incoming[number]
	switch {
	case a == nil:
		return nil, 0, nil
	case size == 0 || size > a.size-offset || !a.got.Lacks(offset, size) || e.islands >= maxIslands:
		return nil, 0, fmt.Errorf("a piece of %d bytes at offset %d does not fit among the first %d of %d", size, offset, a.got.Prefix, a.size)
	case !a.pulled:
		return nil, 0, fmt.Errorf("a piece of transfer %d came before it was pulled", a.number)
	}
	return a, offset, nil
}

// room returns the memory for size bytes at offset. It is nil if they do not all fit in
// one piece of a receive's.
func (a *arrival) room(offset, size int) []byte {
	if a.recv == nil {
		return a.keep()[offset:][:size]
	}
	if dst := a.recv.from(offset); len(dst) >= size {
		return dst[:size]
	}
	return nil
}

// place lets the transport read a piece straight to where it belongs.
func (e *Endpoint) place(l *lane, header uint64, size int) []byte {
	a, offset, _ := e.target(header, size) // onPiece will meet the same error
	if a == nil || l.ops.Unplace == nil {
		return nil
	}
	dst := a.room(offset, size)
	if dst != nil {
		l.placed = a
	}
	return dst
}

// unplace makes sure that no transport writes any more to a's memory.
func (a *arrival) unplace() {
	for _, l := range a.from.lanes {
		if l.placed == a {
			l.placed = nil
			l.ops.Unplace()
		}
	}
}

func (e *Endpoint) onPiece(l *lane, header uint64, data []byte) error {
	a, offset, err := e.target(header, len(data))
	if a == nil {
		return err
	}
	if dst := a.room(offset, len(data)); dst == nil {
		a.recv.store(offset, data)
	} else if &dst[0] != &data[0] {
		a.copy(dst, data)
	}
	if e.islands += a.got.Add(offset, len(data)); a.whole() {
		a.tally(l)
		if a.endFlow(); a.manner&cameAside != 0 {
			e.lane.post(wire.IDStop, uint64(a.number), nil)
		}
		if a.active != nil {
			e.reviewActive()
		}
	}
	if a.recv != nil {
		a.finishIfFull()
	}
	return nil
}

// beyondCache is the size of a message whose start would have left the cache by the time
// its end has come. Storing it there would only cost a read of each line, and evict the rest.
const beyondCache = 8 << 20

func (a *arrival) copy(dst, piece []byte) {
	if a.size >= beyondCache {
		cpu.CopyUncached(dst, piece)
	} else {
		cpu.Copy(dst, piece)
	}
}

func (a *arrival) whole() bool { return a.got.Prefix == a.size }

func (a *arrival) endFlow() {
	a.unplace()
	a.flowing = false
	a.from.islands -= a.got.DropIslands()
	delete(a.from.incoming, a.number)
}

func (e *Endpoint) onAbort(number uint64, _ []byte) error {
	if a := e.incoming[uint32(number)]; a != nil {
		a.aborted = true
		a.cutOff()
	}
	return nil
}

// cutOff deals with a transfer whose remaining pieces will never come. One that
// nobody has seen vanishes; one that a Message has claimed fails when received.
func (a *arrival) cutOff() {
	a.endFlow()
	switch e := a.from; {
	case a.recv != nil:
		a.recv.finish(a.failure())
		a.free()
	case a.active != nil:
		e.dropActive(a.active)
		e.reviewActive()
	case a.inEndpoint.Queued():
		a.dequeue()
		a.free()
	default:
		a.release()
	}
}

// failure says why a was cut off.
func (a *arrival) failure() error {
	switch e := a.from; {
	case a.aborted:
		return ErrAborted
	case e.peerClosed && !e.closed:
		return errCutOff
	default:
		return e.err
	}
}
