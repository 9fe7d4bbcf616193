package perf

import (
	"context"
	"errors"

	"github.com/weft/weft/atomics"
	"github.com/weft/weft/internal/perf/spin"
	"github.com/weft/weft/internal/perf/verify"
	"github.com/weft/weft/ucp"
)

// access is the client's half of a stream of puts, gets or atomics.
func (s *side) access(ctx context.Context) error {
	f := &s.flight
	for more := true; more; more = s.watch.Lap() {
		if s.manner.Verify {
			if err := s.loadAccess(ctx); err != nil {
				return err
			}
		}
		if err := f.start(f.take()); err != nil {
			return err
		}
		if err := s.finishAccess(ctx, f.oldest()); err != nil {
			return err
		}
	}
	if err := s.endRound(ctx); err != nil {
		return err
	}
	return s.end(ctx)
}

// loadAccess gets the next slot ready for an access that is verified.
func (s *side) loadAccess(ctx context.Context) error {
	if s.flight.next == 0 {
		if err := s.endRound(ctx); err != nil {
			return err
		}
	}
	sl := s.flight.oldest()
	sl.lap, sl.unread = s.watch.Laps(), true
	if s.shape.Op == OpAtomic {
		sl.instruction = s.audit.Instruction(sl.lap)
	} else {
		s.audit.Load(sl.buffer, sl.lap)
	}
	return nil
}

func (s *side) finishAccess(ctx context.Context, sl *slot) error {
	info, err := s.await(ctx, &sl.request)
	if err != nil || !sl.unread {
		return err
	}
	sl.unread = false
	switch {
	case s.shape.Op == OpGet:
		return s.audit.CheckGet(sl.buffer, sl.lap)
	case s.shape.Atomic == atomics.CompareAndSwap:
		return s.audit.CheckFetch(sl.old, sl.lap)
	case s.shape.Op == OpAtomic:
		return s.audit.CheckFetch(info.Old, sl.lap)
	}
	return nil
}

// endRound finishes every access and, if they are verified, has the server look at them.
func (s *side) endRound(ctx context.Context) error {
	for range s.flight.ring {
		if err := s.finishAccess(ctx, s.flight.take()); err != nil {
			return err
		}
	}
	if !s.manner.Verify {
		return nil
	}
	if err := s.sendCount(ctx, s.watch.Laps()); err != nil {
		return err
	}
	_, err := s.recvCount(ctx)
	return err
}

// host is the server's half of access.
func (s *side) host(ctx context.Context) error {
	for {
		accesses, err := s.recvCount(ctx)
		switch {
		case err != nil || accesses == endOfCounts:
			return err
		case !s.manner.Verify:
			return errors.New("the client has ended a round of a run that is not verified")
		}
		if err := s.audit.Advance(s.lent.region.Bytes(), accesses); err != nil {
			return err
		}
		if err := s.ep.Send(ctx, tagData, nil); err != nil {
			return err
		}
	}
}

// askByPut is the client's half of PutPingPong.
func (s *side) askByPut(ctx context.Context) error {
	receipt := s.ep.StartRecv(matchData, nil)
	for more := true; more; more = s.watch.Lap() {
		if err := s.putMarked(ctx, Question(s.watch.Laps())); err != nil {
			return err
		}
		if ended, err := s.awaitMark(ctx, receipt, Answer(s.watch.Laps())); err != nil {
			return err
		} else if ended {
			return errors.New("the server has ended the run")
		}
	}
	s.watch.Stop()
	if err := s.endPuts(ctx); err != nil {
		return err
	}
	_, err := receipt.Wait(ctx)
	return err
}

// answerByPut is the server's half of PutPingPong.
func (s *side) answerByPut(ctx context.Context) error {
	for end := s.ep.StartRecv(matchData, nil); ; s.watch.Lap() {
		if ended, err := s.awaitMark(ctx, end, Question(s.watch.Laps())); err != nil {
			return err
		} else if ended {
			return s.endPuts(ctx)
		}
		if err := s.putMarked(ctx, Answer(s.watch.Laps())); err != nil {
			return err
		}
	}
}

// awaitPuts waits for those of putMarked. The slot for receiving has the put of a separate mark.
func (s *side) awaitPuts(ctx context.Context) error {
	if _, err := s.await(ctx, &s.flight.out.request); err != nil {
		return err
	}
	_, err := s.await(ctx, &s.flight.in.request)
	return err
}

// endPuts tells the peer that its memory will not change again in this run.
func (s *side) endPuts(ctx context.Context) error {
	if err := s.awaitPuts(ctx); err != nil {
		return err
	}
	return s.ep.Send(ctx, tagData, nil)
}

func (s *side) putMarked(ctx context.Context, message int) error {
	if err := s.awaitPuts(ctx); err != nil {
		return err
	}
	f, mark, at := &s.flight, Mark(s.watch.Laps()+1), s.manner.MarkAt(len(s.out))
	if !s.manner.Verify {
		s.out[at] = mark
		return f.start(&f.out)
	}
	s.fill(s.out, message)
	if err := errors.Join(f.start(&f.out), s.ep.Fence()); err != nil {
		return err
	}
	s.in[0] = mark
	f.in.request = s.borrowed.remote.StartPut(s.in[:1], int64(at))
	return nil
}

// awaitMark waits for the peer's put, or for end to finish. Asking end is what makes progress.
func (s *side) awaitMark(ctx context.Context, end ucp.Request, message int) (ended bool, err error) {
	region, at, laps := s.lent.region.Bytes(), s.manner.MarkAt(len(s.out)), s.watch.Laps()
	for pacer := (spin.Pacer{}); spin.Byte(region, at) == Mark(laps); {
		if end.Ready() {
			_, err := end.Wait(ctx)
			return true, err
		}
		if pacer.Due() {
			if err := ctx.Err(); err != nil {
				return false, err
			}
			// A put that has failed would never be answered.
			if err := s.awaitPuts(ctx); err != nil {
				return false, err
			}
			spin.Yield()
		}
	}
	if !s.manner.Verify {
		return false, nil
	}
	if err := verify.Number("the mark behind a put", uint64(spin.Byte(region, at)), uint64(Mark(laps+1))); err != nil {
		return false, err
	}
	return false, s.check(region[:len(s.out)], message)
}
