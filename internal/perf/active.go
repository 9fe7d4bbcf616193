package perf

import (
	"context"

	"github.com/weft/weft/am"
	"github.com/weft/weft/ucp"
)

const (
	idPing am.ID = iota + 1
	idPong
	idStream
	idEnd // of a general loop, whose messages may be empty
)

// handle sets the handlers of both active patterns, for a run under ctx. While
// they carry a run on, the stopwatch is theirs.
func (s *side) handle(ctx context.Context) {
	s.worker.Handle(idPing, func(m *ucp.ActiveMessage) {
		if len(m.Data) == 0 {
			s.finish(nil)
		} else if err := s.ep.SendAM(ctx, idPong, nil, s.out); err != nil {
			s.finish(err)
		} else {
			s.watch.Lap()
		}
	})
	s.worker.Handle(idPong, func(*ucp.ActiveMessage) {
		if !s.watch.Lap() {
			s.watch.Stop()
			s.finish(s.ep.SendAM(ctx, idPing, nil, nil))
		} else if err := s.ep.SendAM(ctx, idPing, nil, s.out); err != nil {
			s.finish(err)
		}
	})
	s.worker.Handle(idStream, func(m *ucp.ActiveMessage) {
		if len(m.Data) == 0 {
			s.finish(s.ep.Send(ctx, tagData, nil))
		} else {
			s.watch.Lap()
		}
	})
}

// finish ends awaitHandlers.
func (s *side) finish(err error) {
	select {
	case s.handled <- err:
	default: // the peer has ended the run twice
	}
}

// awaitHandlers is the server's half of both active patterns.
func (s *side) awaitHandlers(ctx context.Context) error {
	select {
	case err := <-s.handled:
		return err
	case <-s.ep.Done():
		return s.ep.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// pingActive is the client's half of ActivePingPong.
func (s *side) pingActive(ctx context.Context) error {
	if err := s.ep.SendAM(ctx, idPing, nil, s.out); err != nil {
		return err
	}
	return s.awaitHandlers(ctx)
}

// pourActive is the client's half of ActiveStream.
func (s *side) pourActive(ctx context.Context) error {
	var w window
	for more := true; more; more = s.watch.Lap() {
		r := w.oldest()
		if _, err := r.Wait(ctx); err != nil {
			return err
		}
		*r = s.ep.StartSendAM(idStream, nil, s.out)
	}
	if err := s.ep.SendAM(ctx, idStream, nil, nil); err != nil {
		return err
	}
	if err := w.wait(ctx); err != nil {
		return err
	}
	return s.awaitReceipt(ctx)
}
