package perf

import (
	"context"

	"github.com/weft/weft/am"
	"github.com/weft/weft/ucp"
)

// askActive is the client's half of a ping-pong of active messages.
func (s *side) askActive(ctx context.Context) error {
	s.fill(s.out, Question(0))
	return s.pingActive(ctx)
}

// handleGeneral is handle for the general loops.
func (s *side) handleGeneral(ctx context.Context) {
	on := func(id am.ID, step func(data []byte) error) {
		s.worker.Handle(id, func(m *ucp.ActiveMessage) {
			if err := step(m.Data); err != nil {
				s.finish(err)
			}
		})
	}
	on(idPing, func(data []byte) error {
		if err := s.check(data, Question(s.watch.Laps())); err != nil {
			return err
		}
		s.fill(s.out, Answer(s.watch.Laps()))
		err := s.ep.SendAM(ctx, idPong, nil, s.out)
		s.watch.Lap()
		return err
	})
	on(idPong, func(data []byte) error {
		if err := s.check(data, Answer(s.watch.Laps())); err != nil {
			return err
		}
		if !s.watch.Lap() {
			s.watch.Stop()
			s.finish(s.ep.SendAM(ctx, idEnd, nil, nil))
			return nil
		}
		s.fill(s.out, Question(s.watch.Laps()))
		return s.ep.SendAM(ctx, idPing, nil, s.out)
	})
	on(idStream, func(data []byte) error {
		err := s.check(data, s.watch.Laps())
		s.watch.Lap()
		return err
	})
	s.worker.Handle(idEnd, func(*ucp.ActiveMessage) {
		if s.shape.Answered {
			s.finish(nil)
		} else {
			s.finish(s.sendCount(ctx, s.watch.Laps()))
		}
	})
}
