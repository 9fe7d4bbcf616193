package ucp

import (
	"context"
	"fmt"
	"math"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/credit"
	"github.com/weft/weft/internal/wire"
)

// SendAM sends an active message to the peer's handler id, and returns when header and data
// may be reused. Active messages are ordered among themselves, not with tagged messages.
func (e *Endpoint) SendAM(ctx context.Context, id am.ID, header, data []byte) error {
	if err := ctx.Err(); err != nil {
		return opError("send", e, err)
	}
	return e.StartSendAM(id, header, data).finish(ctx)
}

// StartSendAM starts a SendAM. header and data are the library's until the request has finished.
func (e *Endpoint) StartSendAM(id am.ID, header, data []byte) Request {
	if len(header) > 0 || len(data) > e.maxQuickAM {
		return e.startSendAM(id, header, data)
	}
	engine, c := e.engine, &e.active
	engine.Lock()
	sent := c.credit > 0 && c.waiting.Len() == 0 && e.unhindered() && e.lane.ops.AMShort(wire.IDActiveEager, wire.Active{ID: id}.Word(), data) == nil
	if sent {
		e.book(c, activeCharge(0, len(data)))
		e.lane.ledger[sentActive].add(len(data))
	}
	if engine.Unlock(); !sent {
		return e.startSendAM(id, header, data)
	}
	return Request{size: len(data)}
}

func (e *Endpoint) startSendAM(id am.ID, header, data []byte) Request {
	e.engine.Lock()
	c, l, size := &e.active, e.lane, len(header)+len(data)
	about := wire.Active{ID: id, HeaderSize: uint32(len(header))}
	req := l.pace(len(data))
	if size <= e.maxShortAM && c.credit > 0 && c.waiting.Len() == 0 && e.unhindered() && !l.lendsNow(len(data)) &&
		l.sendBoth(wire.IDActiveEager, about.Word(), header, data) == nil {
		e.book(c, activeCharge(len(header), len(data)))
		l.ledger[sentActive].add(size)
		l.paced()
	} else {
		req = e.queueActive(about, header, data).started()
	}
	e.engine.Unlock()
	return req
}

func activeCharge(header, data int) int64 { return credit.Charge(header) + credit.Charge(data) }

func (e *Endpoint) queueActive(about wire.Active, header, data []byte) *request {
	r := e.newSend(data)
	r.channel, r.header, r.protocol = &e.active, header, e.protocols.active.choose(len(data))
	rest := wire.TransferSize
	if r.protocol.layout == layoutShort {
		rest = len(data)
	}
	about.Detached = len(header)+rest > e.lane.resource.attr.AM.Short
	r.word = about.Word()
	flaw := checkSize(len(data))
	if size := int64(len(header)) + int64(len(data)); size > e.peerMaxAM || len(header) > math.MaxInt32 {
		flaw = fmt.Errorf("%w: a header of %d bytes and data of %d, where its MaxAMSize is %d", ErrTooLarge, len(header), len(data), e.peerMaxAM)
	}
	return e.submit(r, flaw)
}

// sendActive sends envelopes while any credit is left, so that one of any size has its turn.
func (e *Endpoint) sendActive() error {
	c, l := &e.active, e.lane
	for r := c.waiting.Front(); r != nil && c.credit > 0 && c.hasTurn(l); r = c.waiting.Front() {
		lead, carried := r.header, 0
		if wire.ParseActive(r.word).Detached {
			if lead = nil; r.offset < len(r.header) {
				if err := e.sendHeaderPiece(r); err != nil {
					return err
				}
				continue
			}
		}
		if r.protocol.layout == layoutShort {
			carried = r.size
		}
		if err := e.sendEnvelope(r, wire.IDActiveEager, lead, activeCharge(len(r.header), r.size)); err != nil {
			return err
		}
		c.spent += activeCharge(len(lead), carried)
	}
	return nil
}

func (e *Endpoint) sendHeaderPiece(r *request) error {
	n := min(len(r.header)-r.offset, e.lane.resource.attr.AM.Short)
	err := e.lane.send(wire.IDHeader, uint64(r.offset)|uint64(len(r.header))<<32, r.header[r.offset:][:n])
	if err == nil {
		r.offset += n
		e.active.spent += int64(n)
	}
	return err
}
