package ucp

import (
	"fmt"

	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/internal/wire"
)

func (e *Endpoint) onStream(tag uint64, data []byte) error { return e.onTransfer(tag, data, false) }
func (e *Endpoint) onOffer(tag uint64, data []byte) error  { return e.onTransfer(tag, data, true) }

func (e *Endpoint) onTransfer(tag uint64, data []byte, offered bool) error {
	t, err := wire.ParseTransfer(data)
	if err != nil {
		return err
	}
	if e.incoming[t.Number] != nil {
		return fmt.Errorf("transfer %d was announced twice", t.Number)
	}
	if err := e.account.Take(chargeOf(t.Size, offered)); err != nil {
		return err
	}
	e.arrived++
	a := e.newArrival(tag, t.Size)
	a.number, a.offered = t.Number, offered
	if e.incoming == nil {
		e.incoming = make(map[uint32]*arrival)
	}
	e.incoming[a.number] = a
	a.route(e.takePosted(tag))
	return nil
}

// flowing reports whether more pieces of a can come.
func (a *arrival) flowing() bool { return a.got < a.size && a.from.incoming[a.number] == a }

// bind makes r's buffer the place for a's pieces, those that have come included.
func (a *arrival) bind(r *request) {
	a.unplace()
	if a.got > 0 {
		cpu.Copy(r.buf, a.keep()[:a.got])
	}
	a.release()
	a.recv, r.arrival = r, a
	if !a.finishIfFull() && a.offered {
		a.from.lane.post(wire.IDPull, uint64(a.number), nil)
	}
}

// finishIfFull completes a's receive if it has all that it can hold.
func (a *arrival) finishIfFull() bool {
	r := a.recv
	n := min(a.size, len(r.buf))
	if a.got < n {
		return false
	}
	a.discard()
	r.filled(n)
	return true
}

// target returns the transfer that a piece belongs to, and where its bytes go. A
// truncating receive has room for fewer than size. There is no transfer if it has
// been discarded.
func (e *Endpoint) target(header uint64, size int) (*arrival, []byte, error) {
	a := e.incoming[uint32(header)]
	switch {
	case a == nil:
		return nil, nil, nil
	case header != wire.PieceHeader(a.number, a.got) || size > a.size-a.got:
		return nil, nil, fmt.Errorf("a piece of %d bytes at offset %d does not follow the first %d of %d", size, header>>32, a.got, a.size)
	case a.recv != nil:
		return a, a.recv.buf[a.got:min(a.got+size, len(a.recv.buf))], nil
	case a.offered:
		return nil, nil, fmt.Errorf("a piece of transfer %d came before it was pulled", a.number)
	}
	return a, a.keep()[a.got:][:size], nil
}

// place lets the transport read a piece straight to where it belongs.
func (e *Endpoint) place(header uint64, size int) []byte {
	a, dst, _ := e.target(header, size) // onPiece will meet the same error
	if a == nil || len(dst) < size || e.lane.ops.Unplace == nil {
		return nil
	}
	e.placed = a
	return dst
}

// unplace makes sure that the transport writes no more to a's memory.
func (a *arrival) unplace() {
	if e := a.from; e.placed == a {
		e.placed = nil
		e.lane.ops.Unplace()
	}
}

func (e *Endpoint) onPiece(header uint64, data []byte) error {
	e.placed = nil
	a, dst, err := e.target(header, len(data))
	if a == nil {
		return err
	}
	if len(dst) > 0 && &dst[0] != &data[0] {
		cpu.Copy(dst, data)
	}
	if a.got += len(data); a.got == a.size {
		a.endFlow()
	}
	if a.recv != nil {
		a.finishIfFull()
	}
	return nil
}

func (a *arrival) endFlow() {
	a.unplace()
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
	switch {
	case a.recv != nil:
		a.recv.finish(a.failure())
		a.free()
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
