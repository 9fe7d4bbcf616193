package soft

import "github.com/weft/weft/uct"

// cursor walks a copy of a caller's vector.
type cursor struct {
	iov   []uct.Buffer
	index int
	left  int
}

func (c *cursor) reset(iov []uct.Buffer, size int) {
	clear(c.iov)
	c.iov, c.index, c.left = append(c.iov[:0], iov...), 0, size
}

// peek returns the next piece, of at most n bytes. It is empty only at the end.
func (c *cursor) peek(n int) []byte {
	if c.left == 0 {
		return nil
	}
	for len(c.iov[c.index].Data) == 0 {
		c.index++
	}
	b := c.iov[c.index].Data
	return b[:min(len(b), n, c.left)]
}

func (c *cursor) advance(n int) {
	if c.left -= n; n > 0 {
		c.iov[c.index].Data = c.iov[c.index].Data[n:]
	}
}

// transfer is a zero-copy put or get, made of requests that each stand alone.
type transfer struct {
	cursor
	next     Message // for the next piece
	size     int
	pieces   int // awaited, plus one while it is being issued
	err      error
	canceled bool // done has fired
	done     *uct.Completion
}

func (e *Endpoint) startTransfer(op Op, iov []uct.Buffer, size int, at uct.Target, done *uct.Completion) error {
	t := e.iface.transfers.get()
	t.reset(iov, size)
	t.size = size
	t.next, t.pieces, t.err, t.canceled, t.done = access(op, at), 1, nil, false, done
	e.issuing = t
	e.issue()
	e.schedule()
	return uct.ErrInProgress
}

// issue sends pieces of the transfer that has any left. It fires no completion,
// because it never ends a transfer without a piece awaited.
func (e *Endpoint) issue() {
	for t := e.issuing; e.issuing != nil && e.awaited.len < maxAwaited; {
		piece := t.peek(e.pieceSize())
		if m := t.next; m.Op == opGet {
			if e.get(m, awaited{size: len(piece), dst: piece, transfer: t}) != uct.ErrInProgress {
				return
			}
		} else {
			m.Header, m.B = wantsReply, uint64(t.size-t.left)<<32|uint64(t.left-len(piece))
			if e.lend(m, piece, &e.lent) != nil {
				return
			}
			e.awaited.push(awaited{op: opPut, transfer: t})
			e.lender = t
		}
		e.iface.events++
		t.pieces++
		t.next.A += uint64(len(piece))
		if t.advance(len(piece)); t.left == 0 {
			e.endIssue(t)
		}
	}
}

func (e *Endpoint) endIssue(t *transfer) {
	e.issuing = nil
	e.pieceDone(t, nil)
}

func (e *Endpoint) pieceDone(t *transfer, err error) {
	t.err = firstOf(t.err, err)
	if t.pieces--; t.pieces > 0 {
		return
	}
	if t.next.Op == opPut && e.lender == t {
		e.reclaimPuts() // the peer has answered what it cannot have had yet
	}
	done, err, canceled := t.done, t.err, t.canceled
	t.reset(nil, 0)
	t.done = nil
	e.iface.transfers.put(t)
	if !canceled {
		e.complete(done, err)
	}
}

// reclaimPuts makes the carrier copy what it still holds of any put.
func (e *Endpoint) reclaimPuts() {
	if e.lent.Count > 0 {
		e.inner.Reclaim(&e.lent)
	}
}
