package perf

import (
	"context"

	"github.com/weft/weft/atomics"
	"github.com/weft/weft/internal/perf/spin"
	"github.com/weft/weft/ucp"
)

// slot is an operation of a general loop, with its buffer in every layout.
type slot struct {
	buffer []byte
	parts  [][]byte
	pieces []ucp.Piece
	offset int64 // in the peer's region

	instruction atomics.Instruction
	old         uint64 // what a compare-and-swap has fetched

	request ucp.Request
	lap     int
	unread  bool // its result has yet to be looked at
}

// flight is the slots of a general loop.
type flight struct {
	ring []slot // of a loop that goes one way
	next int

	out, in slot // of one that is answered

	// start starts the client's kind of operation.
	start func(*slot) error
}

// take returns the slot that was taken longest ago, and makes it the newest.
func (f *flight) take() *slot {
	sl := f.oldest()
	if f.next++; f.next == len(f.ring) {
		f.next = 0
	}
	return sl
}

func (f *flight) oldest() *slot { return &f.ring[f.next] }

func (s *side) newFlight() flight {
	in := s.in[:max(len(s.in), 1)] // with room for any end mark
	if s.shape.Answered {
		return flight{out: s.newSlot(s.out, 0), in: s.newSlot(in, 0)}
	}
	if !s.isClient && s.shape.Op != OpTag {
		return flight{}
	}
	shared := s.out
	if !s.isClient || s.shape.Op == OpGet {
		shared = in
	}
	ring := make([]slot, s.manner.InFlight(s.shape))
	for i := range ring {
		if s.manner.Verify {
			ring[i] = s.newSlot(make([]byte, len(shared)), s.audit.Offset(i))
		} else {
			ring[i] = s.newSlot(shared, 0)
		}
	}
	return flight{ring: ring}
}

func (s *side) newSlot(buffer []byte, offset int64) slot {
	sl := slot{buffer: buffer, offset: offset, instruction: s.order.Instruction()}
	if s.manner.Send != IOV && s.manner.Recv != IOV {
		return sl
	}
	sl.parts = s.manner.Cut(buffer)
	for _, part := range sl.parts {
		sl.pieces = append(sl.pieces, ucp.Piece{Data: part, Offset: offset})
		offset += int64(len(part))
	}
	return sl
}

// starter chooses flight.start.
func (s *side) starter(ctx context.Context) func(*slot) error {
	switch op, vector, m := s.shape.Op, s.manner.Send == IOV, &s.borrowed; {
	case op == OpActive:
		return func(sl *slot) error { sl.request = s.ep.StartSendAM(idStream, nil, sl.buffer); return nil }
	case op == OpTag && s.shape.Sync:
		return func(sl *slot) error { sl.request = s.ep.StartSendSync(tagData, sl.buffer); return nil }
	case op == OpTag && vector:
		return func(sl *slot) error { sl.request = s.ep.StartSendVector(tagData, sl.parts); return nil }
	case op == OpTag:
		return func(sl *slot) error { sl.request = s.ep.StartSend(tagData, sl.buffer); return nil }
	case op == OpPut && vector:
		return func(sl *slot) error { sl.request = m.remote.StartPutVector(sl.pieces); return nil }
	case op == OpPut:
		return func(sl *slot) error { sl.request = m.remote.StartPut(sl.buffer, sl.offset); return nil }
	case op == OpGet && vector:
		return func(sl *slot) error { sl.request = m.remote.StartGetVector(sl.pieces); return nil }
	case op == OpGet:
		return func(sl *slot) error { sl.request = m.remote.StartGet(sl.buffer, sl.offset); return nil }
	case op == OpAtomic:
		return func(sl *slot) error { return startAtomic(ctx, m.remote, sl) }
	}
	return nil
}

// startAtomic finishes a compare-and-swap too, as ucp has no way only to start one.
func startAtomic(ctx context.Context, remote *ucp.Remote, sl *slot) (err error) {
	switch in := &sl.instruction; {
	case in.Op == atomics.CompareAndSwap && in.Width == 4:
		var old uint32
		old, err = remote.CompareAndSwap32(ctx, sl.offset, uint32(in.Expect), uint32(in.Value))
		sl.old = uint64(old)
	case in.Op == atomics.CompareAndSwap:
		sl.old, err = remote.CompareAndSwap64(ctx, sl.offset, in.Expect, in.Value)
	case in.Width == 4:
		sl.request = remote.StartAtomic32(in.Op, sl.offset, uint32(in.Value))
	default:
		sl.request = remote.StartAtomic64(in.Op, sl.offset, in.Value)
	}
	return err
}

func (s *side) startRecv(sl *slot) {
	if s.manner.Recv == IOV {
		sl.request = s.ep.StartRecvVector(matchData, sl.parts)
	} else {
		sl.request = s.ep.StartRecv(matchData, sl.buffer)
	}
}

// await waits in the side's Manner for an operation, and forgets it.
func (s *side) await(ctx context.Context, r *ucp.Request) (ucp.Info, error) {
	request := *r
	*r = ucp.Request{}
	if s.manner.Wait == Poll {
		for pacer := (spin.Pacer{}); !request.Ready(); {
			if pacer.Due() {
				if ctx.Err() != nil {
					break
				}
				spin.Yield()
			}
		}
	}
	return request.Wait(ctx)
}

// awaitRing waits for every operation in the ring.
func (s *side) awaitRing(ctx context.Context) error {
	for range s.flight.ring {
		if _, err := s.await(ctx, &s.flight.take().request); err != nil {
			return err
		}
	}
	return nil
}

// fill writes the payload of a message, if it is to be verified.
func (s *side) fill(b []byte, message int) {
	if s.manner.Verify {
		s.audit.Write(b, message)
	}
}

// check is the receiver's counterpart of fill.
func (s *side) check(b []byte, message int) error {
	if !s.manner.Verify {
		return nil
	}
	return s.audit.Check(b, message)
}
