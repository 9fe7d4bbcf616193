package perf

import (
	"context"

	"github.com/weft/weft/ucp"
)

var matchData = ucp.Match{Tag: tagData}

// ping is the client's half of PingPong.
func (s *side) ping(ctx context.Context) error {
	for more := true; more; more = s.watch.Lap() {
		if err := s.ep.Send(ctx, tagData, s.out); err != nil {
			return err
		}
		if _, err := s.ep.Recv(ctx, matchData, s.in); err != nil {
			return err
		}
	}
	return s.end(ctx)
}

// end stops the clock, and then the server.
func (s *side) end(ctx context.Context) error {
	s.watch.Stop()
	return s.ep.Send(ctx, tagData, nil)
}

// pong is the server's half of PingPong.
func (s *side) pong(ctx context.Context) error {
	for {
		if info, err := s.ep.Recv(ctx, matchData, s.in); err != nil || info.N == 0 {
			return err
		}
		if err := s.ep.Send(ctx, tagData, s.out); err != nil {
			return err
		}
		s.watch.Lap()
	}
}

// pour is the client's half of Stream.
func (s *side) pour(ctx context.Context) error {
	var w window
	for more := true; more; more = s.watch.Lap() {
		r := w.oldest()
		if _, err := r.Wait(ctx); err != nil {
			return err
		}
		*r = s.ep.StartSend(tagData, s.out)
	}
	// One end mark for each receive that the server keeps posted.
	for range Window {
		r := w.oldest()
		if _, err := r.Wait(ctx); err != nil {
			return err
		}
		*r = s.ep.StartSend(tagData, nil)
	}
	if err := w.wait(ctx); err != nil {
		return err
	}
	return s.awaitReceipt(ctx)
}

// awaitReceipt stops the clock when the server has confirmed a stream.
func (s *side) awaitReceipt(ctx context.Context) error {
	_, err := s.ep.Recv(ctx, matchData, nil)
	s.watch.Stop()
	return err
}

// drain is the server's half of Stream.
func (s *side) drain(ctx context.Context) error {
	var w window
	for range Window {
		*w.oldest() = s.ep.StartRecv(matchData, s.in)
	}
	for {
		r := w.oldest()
		info, err := r.Wait(ctx)
		if err != nil {
			return err
		}
		if info.N == 0 {
			*r = ucp.Request{}
			break
		}
		*r = s.ep.StartRecv(matchData, s.in)
		s.watch.Lap()
	}
	if err := w.wait(ctx); err != nil {
		return err
	}
	return s.ep.Send(ctx, tagData, nil)
}

// window is a ring of operations in flight. The zero window has none, since
// the zero Request is finished.
type window struct {
	slots [Window]ucp.Request
	next  uint
}

// oldest returns the slot that was filled longest ago, and makes it the newest.
func (w *window) oldest() *ucp.Request {
	r := &w.slots[w.next%Window]
	w.next++
	return r
}

// wait waits for every slot.
func (w *window) wait(ctx context.Context) error {
	for range Window {
		if _, err := w.oldest().Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}
