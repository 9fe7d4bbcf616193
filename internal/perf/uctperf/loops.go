package uctperf

import (
	"context"

	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/internal/perf/spin"
	"github.com/weft/weft/internal/perf/verify"
)

// pour is the client's half of a run that goes one way. The server only makes progress.
func (s *Side) pour(ctx context.Context) error {
	for more := true; more; more = s.watch.Lap() {
		if s.manner.Verify {
			if err := s.load(ctx); err != nil {
				return err
			}
		}
		if err := s.issue(ctx, s.start, s.take()); err != nil {
			return err
		}
		if sl := s.oldest(); sl.done.Count > 0 || sl.done.Err != nil || sl.unread {
			if err := s.finish(ctx, sl); err != nil {
				return err
			}
		}
	}
	err := s.end(ctx)
	s.watch.Stop()
	return err
}

// audited reports whether the run goes in the rounds of a verify.Audit.
func (s *Side) audited() bool { return s.manner.Verify && s.shape.Remote() && !s.shape.Answered }

// load gets the next slot ready for an operation that is verified.
func (s *Side) load(ctx context.Context) error {
	sl, lap := s.oldest(), s.watch.Laps()
	if !s.audited() {
		s.fill(sl, lap)
		return nil
	}
	if s.next == 0 {
		if err := s.settle(ctx); err != nil {
			return err
		}
		if _, err := s.ask(ctx, note{id: idRound, number: uint64(lap)}, idReceipt); err != nil {
			return err
		}
	}
	if sl.lap, sl.unread = lap, true; s.shape.Op == perf.OpAtomic {
		sl.instruction = s.audit.Instruction(lap)
	} else {
		s.audit.Load(sl.buffer, lap)
	}
	return nil
}

// fill writes what this side sends in an iteration.
func (s *Side) fill(sl *slot, lap int) {
	sl.header = uint64(s.outgoing(lap))
	s.audit.Write(sl.buffer, s.outgoing(lap))
}

// finish waits for sl, and verifies what it has fetched.
func (s *Side) finish(ctx context.Context, sl *slot) error {
	if err := s.await(ctx, sl); err != nil || !sl.unread {
		return err
	}
	sl.unread = false
	switch {
	case s.shape.Op == perf.OpGet:
		return s.audit.CheckGet(sl.buffer, sl.lap)
	case s.shape.Op == perf.OpAtomic && !s.posts():
		return s.audit.CheckFetch(sl.old, sl.lap)
	}
	return nil
}

// settle finishes every operation, and waits until the accesses are visible.
func (s *Side) settle(ctx context.Context) error {
	for range s.ring {
		if err := s.finish(ctx, s.take()); err != nil {
			return err
		}
	}
	return s.flush(ctx)
}

// ping is the client's half of a run that is answered.
func (s *Side) ping(ctx context.Context) error {
	for more := true; more; more = s.watch.Lap() {
		if err := s.speak(ctx, s.watch.Laps()); err != nil {
			return err
		}
		if heard, err := s.listen(ctx, s.watch.Laps()); err != nil {
			return err
		} else if !heard {
			return s.note.stray()
		}
	}
	s.watch.Stop()
	return s.end(ctx)
}

// pong is the server's half. It ends at the client's next note.
func (s *Side) pong(ctx context.Context) error {
	for lap := 0; ; lap++ {
		if heard, err := s.listen(ctx, lap); err != nil {
			return err
		} else if !heard {
			return s.settle(ctx)
		}
		if err := s.speak(ctx, lap); err != nil {
			return err
		}
	}
}

// speak starts this side's operation of an iteration.
func (s *Side) speak(ctx context.Context, lap int) error {
	sl := &s.ring[0]
	if err := s.await(ctx, sl); err != nil {
		return err
	}
	if s.manner.Verify {
		s.fill(sl, lap)
	} else if s.shape.Op == perf.OpPut {
		sl.buffer[len(sl.buffer)-1] = perf.Mark(lap + 1)
	}
	if err := s.issue(ctx, s.start, sl); err != nil || !s.manner.Verify || s.shape.Op != perf.OpPut {
		return err
	}
	if err := s.do(ctx, func(*slot) error { return s.ep.Fence() }); err != nil {
		return err
	}
	at := sl.target
	at.Offset = int64(s.manner.MarkAt(len(sl.buffer)))
	s.mark[0] = perf.Mark(lap + 1)
	return s.do(ctx, func(*slot) error { return s.ep.PutShort(s.mark[:], at) })
}

// listen waits for the peer's operation of an iteration, or for a note.
func (s *Side) listen(ctx context.Context, lap int) (heard bool, err error) {
	for s.pacer = (spin.Pacer{}); s.tally() == s.tallyAfter(lap); {
		if s.note.id != 0 {
			return false, nil
		}
		if err := s.progress(ctx); err != nil {
			return false, err
		}
	}
	if !s.manner.Verify {
		return true, nil
	}
	if err := verify.Number("the count of the peer's operations", s.tally(), s.tallyAfter(lap+1)); err != nil {
		return false, err
	}
	if s.shape.Op == perf.OpPut {
		return true, s.audit.Check(s.lent.Bytes()[:s.order.Size], s.incoming(lap))
	}
	return true, s.failure
}

// tally returns how many of the peer's operations have come, in as many bits as they can say it.
func (s *Side) tally() uint64 {
	switch size := int(s.order.Size); s.shape.Op {
	case perf.OpPut:
		return uint64(spin.Byte(s.lent.Bytes(), s.manner.MarkAt(size)))
	case perf.OpAtomic:
		return spin.Word(s.lent.Bytes(), size)
	}
	return uint64(s.arrived)
}

// tallyAfter returns what tally does after so many.
func (s *Side) tallyAfter(laps int) uint64 {
	switch {
	case s.shape.Op == perf.OpPut:
		return uint64(perf.Mark(laps))
	case s.shape.Op == perf.OpAtomic && s.order.Size == 4:
		return uint64(uint32(laps))
	}
	return uint64(laps)
}
