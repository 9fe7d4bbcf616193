package perf

import (
	"context"
	"encoding/binary"

	"github.com/weft/weft/internal/perf/verify"
)

// endMark returns a tagged message whose size is not that of the data.
func (s *side) endMark() []byte {
	if len(s.out) == 0 {
		return s.out[:1]
	}
	return nil
}

// ask is the client's half of a tagged ping-pong.
func (s *side) ask(ctx context.Context) error {
	out, in := &s.flight.out, &s.flight.in
	for more := true; more; more = s.watch.Lap() {
		s.fill(out.buffer, Question(s.watch.Laps()))
		if err := s.sendAndRecv(ctx); err != nil {
			return err
		}
		info, err := s.await(ctx, &in.request)
		if err == nil {
			err = s.check(in.buffer[:info.N], Answer(s.watch.Laps()))
		}
		if err != nil {
			return err
		}
	}
	s.watch.Stop()
	return s.ep.Send(ctx, tagData, s.endMark())
}

// answer is the server's half of a tagged ping-pong.
func (s *side) answer(ctx context.Context) error {
	out, in := &s.flight.out, &s.flight.in
	for s.startRecv(in); ; s.watch.Lap() {
		info, err := s.await(ctx, &in.request)
		if err != nil || info.N == len(s.endMark()) {
			return err
		}
		if err := s.check(in.buffer[:info.N], Question(s.watch.Laps())); err != nil {
			return err
		}
		s.fill(out.buffer, Answer(s.watch.Laps()))
		if err := s.sendAndRecv(ctx); err != nil {
			return err
		}
	}
}

// sendAndRecv finishes a send, and leaves a receive posted.
func (s *side) sendAndRecv(ctx context.Context) error {
	f := &s.flight
	if err := f.start(&f.out); err != nil {
		return err
	}
	s.startRecv(&f.in)
	_, err := s.await(ctx, &f.out.request)
	return err
}

// feed is the client's half of a stream of tagged or active messages.
func (s *side) feed(ctx context.Context) error {
	f := &s.flight
	for more := true; more; more = s.watch.Lap() {
		sl := f.take()
		s.fill(sl.buffer, s.watch.Laps())
		if err := f.start(sl); err != nil {
			return err
		}
		if _, err := s.await(ctx, &f.oldest().request); err != nil {
			return err
		}
	}
	if err := s.endFeed(ctx); err != nil {
		return err
	}
	received, err := s.recvCount(ctx)
	if s.watch.Stop(); err != nil {
		return err
	}
	return verify.Number("the count of messages received", received, uint64(s.watch.Laps()))
}

func (s *side) endFeed(ctx context.Context) error {
	if err := s.awaitRing(ctx); err != nil {
		return err
	}
	if s.shape.Op == OpActive {
		return s.ep.SendAM(ctx, idEnd, nil, nil)
	}
	// One end mark for each receive that the server keeps posted.
	for i := range s.flight.ring {
		s.flight.ring[i].request = s.ep.StartSend(tagData, s.endMark())
	}
	return s.awaitRing(ctx)
}

// consume is the server's half of a stream of tagged messages.
func (s *side) consume(ctx context.Context) error {
	f := &s.flight
	for range f.ring {
		s.startRecv(f.take())
	}
	for ; ; s.watch.Lap() {
		sl := f.take()
		info, err := s.await(ctx, &sl.request)
		if err != nil {
			return err
		}
		if info.N == len(s.endMark()) {
			break
		}
		if err := s.check(sl.buffer[:info.N], s.watch.Laps()); err != nil {
			return err
		}
		s.startRecv(sl)
	}
	if err := s.awaitRing(ctx); err != nil {
		return err
	}
	return s.sendCount(ctx, s.watch.Laps())
}

func (s *side) sendCount(ctx context.Context, n int) error {
	binary.LittleEndian.PutUint64(s.count[:], uint64(n))
	return s.ep.Send(ctx, tagData, s.count[:])
}

// recvCount gives endOfCounts for an empty message.
func (s *side) recvCount(ctx context.Context) (uint64, error) {
	binary.LittleEndian.PutUint64(s.count[:], endOfCounts)
	request := s.ep.StartRecv(matchData, s.count[:])
	_, err := s.await(ctx, &request)
	return binary.LittleEndian.Uint64(s.count[:]), err
}

const endOfCounts = 1<<64 - 1
