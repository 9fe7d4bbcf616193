package uctperf

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/uct"
)

// Check returns an error unless the transport can carry o in the side's Manner.
func (s *Side) Check(o perf.Order) error {
	if err := o.Check(); err != nil {
		return err
	}
	attr, layout, op := s.iface.Query(), s.manner.Send, o.Pattern.Shape().Op
	limits, header := attr.Put, 0
	switch op {
	case perf.OpAtomic:
		return nil
	case perf.OpActive:
		limits, header = attr.AM, HeaderSize
	case perf.OpGet:
		limits = attr.Get
	}
	limit := map[perf.Layout]int{perf.Short: limits.Short, perf.ShortIOV: limits.Short, perf.Bcopy: limits.Bcopy, perf.Zcopy: limits.Zcopy}[layout]
	switch size := int(o.Size); {
	case size < header:
		return fmt.Errorf("an active message has a header of %d bytes, and so cannot have %d", header, size)
	case size > limit+header:
		return fmt.Errorf("a %s %s on %s has at most %d bytes, not %d", layout, op, s.name, limit+header, size)
	case (layout == perf.ShortIOV || layout == perf.Zcopy) && len(s.manner.Pieces) > attr.MaxIov:
		return fmt.Errorf("a vector on %s has at most %d pieces, not %d", s.name, attr.MaxIov, len(s.manner.Pieces))
	}
	return nil
}

// operation returns the call of the table that the run in hand measures.
func (s *Side) operation() (func(*slot) error, error) {
	ep := &s.ep
	switch op, layout := s.shape.Op, s.manner.Send; {
	case op == perf.OpActive && layout == perf.Short:
		return func(sl *slot) error { return ep.AMShort(idData, sl.header, sl.buffer) }, nil
	case op == perf.OpActive && layout == perf.ShortIOV && ep.AMShortIov != nil:
		return func(sl *slot) error { return ep.AMShortIov(idData, sl.header, sl.parts) }, nil
	case op == perf.OpActive && layout == perf.Bcopy && ep.AMBcopy != nil:
		return func(sl *slot) error { return ep.AMBcopy(idData, sl.header, sl.pack) }, nil
	case op == perf.OpActive && layout == perf.Zcopy && ep.AMZcopy != nil:
		return func(sl *slot) error { return ep.AMZcopy(idData, sl.header, sl.iov, &sl.done) }, nil
	case ep.Attach == nil:
	case op == perf.OpPut && layout == perf.Short && ep.PutShort != nil:
		return func(sl *slot) error { return ep.PutShort(sl.buffer, sl.target) }, nil
	case op == perf.OpPut && layout == perf.Bcopy && ep.PutBcopy != nil:
		return func(sl *slot) error { return ep.PutBcopy(sl.pack, sl.target) }, nil
	case op == perf.OpPut && layout == perf.Zcopy && ep.PutZcopy != nil:
		return func(sl *slot) error { return ep.PutZcopy(sl.iov, sl.target, &sl.done) }, nil
	case op == perf.OpGet && layout == perf.Short && ep.GetShort != nil:
		return func(sl *slot) error { return ep.GetShort(sl.buffer, sl.target, &sl.done) }, nil
	case op == perf.OpGet && layout == perf.Bcopy && ep.GetBcopy != nil:
		return func(sl *slot) error { return ep.GetBcopy(sl.unpack, len(sl.buffer), sl.target, &sl.done) }, nil
	case op == perf.OpGet && layout == perf.Zcopy && ep.GetZcopy != nil:
		return func(sl *slot) error { return ep.GetZcopy(sl.iov, sl.target, &sl.done) }, nil
	case op == perf.OpAtomic && s.posts() && ep.AtomicPost != nil:
		return func(sl *slot) error { return ep.AtomicPost(sl.instruction, sl.target) }, nil
	case op == perf.OpAtomic && !s.posts() && ep.AtomicFetch != nil:
		return func(sl *slot) error { return ep.AtomicFetch(sl.instruction, sl.target, &sl.old, &sl.done) }, nil
	}
	return nil, fmt.Errorf("%s has no %s %s: %w", s.name, s.manner.Send, s.shape.Op, errors.ErrUnsupported)
}

// posts reports whether the run's atomics fetch nothing.
func (s *Side) posts() bool {
	return s.order.Pattern == perf.Add || s.order.Pattern == perf.AddPingPong
}

// issue calls op until it is not refused. sl must have nothing in progress.
func (s *Side) issue(ctx context.Context, op func(*slot) error, sl *slot) error {
	for {
		sl.done.Count = 1
		switch err := op(sl); err {
		case nil:
			sl.done.Count = 0
			return nil
		case uct.ErrInProgress:
			return nil
		case uct.ErrNoResource:
			if err := s.progress(ctx); err != nil {
				return err
			}
		case errors.ErrUnsupported:
			return fmt.Errorf("%s has no atomic %v of %d bytes: %w", s.name, sl.instruction.Op, sl.instruction.Width, err)
		default:
			return err
		}
	}
}

// await waits until sl has nothing in progress.
func (s *Side) await(ctx context.Context, sl *slot) error {
	for sl.done.Count > 0 {
		if err := s.progress(ctx); err != nil {
			return err
		}
	}
	return sl.done.Err
}

// do carries out an operation that is not measured.
func (s *Side) do(ctx context.Context, op func(*slot) error) error {
	if err := s.issue(ctx, op, &s.errand); err != nil {
		return err
	}
	return s.await(ctx, &s.errand)
}

// flush waits until every access is visible at the peer.
func (s *Side) flush(ctx context.Context) error {
	if !s.shape.Remote() || s.ep.Flush == nil { // without one, each was when it returned
		return nil
	}
	return s.do(ctx, func(sl *slot) error { return s.ep.Flush(&sl.done) })
}
