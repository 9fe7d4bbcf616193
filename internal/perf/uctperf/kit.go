package uctperf

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft/weft/atomics"
	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/uct"
)

// kit is the memory for one Order. It lasts while the next is the same, so that a warm-up warms it.
type kit struct {
	order perf.Order
	shape perf.Shape
	start func(*slot) error // the operation that is measured

	ring []slot // empty on a side that starts none
	next int

	buffers *uct.Region // the ring's
	lent    *uct.Region
	peers   *uct.Remote
}

// slot is an operation, with its buffer in every layout.
type slot struct {
	buffer []byte
	parts  [][]byte
	iov    []uct.Buffer
	pack   func(dst []byte) int
	unpack func(src []byte)

	header      uint64
	target      uct.Target
	instruction atomics.Instruction
	old         uint64

	done   uct.Completion
	lap    int
	unread bool // its result has yet to be verified
}

func newCompletion() uct.Completion { return uct.Completion{Func: func(error) {}} }

// take returns the slot that was taken longest ago, and makes it the newest.
func (k *kit) take() *slot {
	sl := k.oldest()
	if k.next++; k.next == len(k.ring) {
		k.next = 0
	}
	return sl
}

func (k *kit) oldest() *slot { return &k.ring[k.next] }

// key opens the memory lent, if there is any.
func (k *kit) key() uct.Key {
	if k.lent == nil {
		return uct.Key{}
	}
	return k.lent.Key()
}

func (k *kit) release() (err error) {
	for _, r := range []*uct.Region{k.buffers, k.lent} {
		if r != nil {
			err = errors.Join(err, r.Close())
		}
	}
	*k = kit{}
	return err
}

// prepare gets ready for a run, but for attaching the peer's memory.
func (s *Side) prepare(o perf.Order) error {
	if err := s.Check(o); err != nil {
		return err
	}
	s.audit, s.arrived, s.next = s.manner.Audit(o, s.audit.Number+1), 0, 0
	if o != s.order {
		if err := s.equip(o); err != nil {
			return err
		}
	}
	if s.shape.Mutual() {
		clear(s.lent.Bytes())
	}
	return nil
}

func (s *Side) equip(o perf.Order) (err error) {
	if s.peers != nil {
		s.ep.Detach(s.peers)
	}
	if err := s.release(); err != nil {
		return err
	}
	s.order, s.shape = o, o.Pattern.Shape()
	if s.shape.Mutual() || s.shape.Remote() && !s.isClient {
		if s.lent, err = s.memory.Alloc(s.manner.RegionSize(o), uct.RemoteRead|uct.RemoteWrite|uct.RemoteAtomic); err != nil {
			return err
		}
	}
	if !s.isClient && !s.shape.Answered {
		return nil
	}
	if s.start, err = s.operation(); err != nil {
		return err
	}
	// They are a region so that a device can use them in place.
	size, buffers := int(o.Size), s.manner.Buffers(s.shape)
	if s.buffers, err = s.memory.Alloc(buffers*size, 0); err != nil {
		return err
	}
	s.audit.Write(s.buffers.Bytes(), 0) // pages never written are all one page of zeros
	s.ring = make([]slot, s.manner.InFlight(s.shape))
	for i := range s.ring {
		offset := i % buffers * size
		s.ring[i] = s.newSlot(s.buffers.Bytes()[offset:][:size], offset)
	}
	return nil
}

func (s *Side) newSlot(b []byte, offset int) slot {
	if s.shape.Op == perf.OpActive {
		b = b[HeaderSize:]
	}
	sl := slot{
		buffer: b,
		parts:  s.manner.Cut(b),
		pack:   func(dst []byte) int { return copy(dst, b) },
		unpack: func(src []byte) { copy(b, src) },
		target: uct.Target{Offset: int64(offset)},
		done:   newCompletion(),

		instruction: s.order.Instruction(),
	}
	for _, part := range sl.parts {
		sl.iov = append(sl.iov, uct.Buffer{Data: part})
	}
	return sl
}

// attach opens the peer's memory, if the run works on it and that is not done.
func (s *Side) attach(ctx context.Context, key uct.Key) error {
	if !s.shape.Remote() || len(s.ring) == 0 || s.peers != nil {
		return nil
	}
	remote := new(uct.Remote)
	if err := s.do(ctx, func(sl *slot) error { return s.ep.Attach(key, remote, &sl.done) }); err != nil {
		return fmt.Errorf("the peer's memory: %w", err)
	}
	s.peers = remote
	for i := range s.ring {
		s.ring[i].target.Remote = remote
	}
	return nil
}
