package perf

import (
	"context"
	"time"

	"github.com/weft/weft/internal/perf/verify"
	"github.com/weft/weft/ucp"
	"github.com/weft/weft/ucpnet"
)

// openBytes opens the byte stream, if the run in hand is the first that needs it.
func (s *side) openBytes(ctx context.Context) (err error) {
	switch {
	case s.shape.Op != OpBytes || s.bytes != nil:
	case s.isClient:
		s.bytes, err = ucpnet.DialPeer(ctx, s.ep, tagInvitation)
	default:
		s.bytes, err = ucpnet.AcceptPeer(ctx, s.ep, tagInvitation)
	}
	return err
}

// interruptBytes has the stream's calls, which take no context, end with ctx until stop is called.
func (s *side) interruptBytes(ctx context.Context) (stop func() bool) {
	c := s.bytes
	return context.AfterFunc(ctx, func() { _ = c.SetDeadline(time.Unix(1, 0)) }) // it fails only if they have ended
}

func (s *side) routeOfBytes() ucp.Route {
	r := ucp.Route{Op: string(OpBytes), Protocol: "stream-buffered", Transports: routeOf(s.ep.Plan(), string(OpTag), len(s.out)).Transports}
	if len(s.out) >= s.bytes.Threshold() {
		r.Protocol = "stream-direct"
	}
	return r
}

// endByte returns what ends a run in place of a message. A stream has no boundaries, so it is a
// last byte that the message would not begin with.
func (s *side) endByte(message int) []byte {
	b := s.count[:1]
	b[0] = outByte
	s.fill(b, message)
	b[0] = ^b[0]
	return b
}

// writeBytes is the client's half of BytePingPong and ByteStream.
func (s *side) writeBytes(ctx context.Context) error {
	defer s.interruptBytes(ctx)()
	s.out[0] = outByte
	for more := true; more; more = s.watch.Lap() {
		s.fill(s.out, Question(s.watch.Laps()))
		if _, err := s.bytes.Write(s.out); err != nil {
			return err
		}
		if !s.shape.Answered {
			continue
		}
		if _, err := s.bytes.ReadFull(s.in); err != nil {
			return err
		}
		if err := s.check(s.in, Answer(s.watch.Laps())); err != nil {
			return err
		}
	}
	s.watch.Stop()
	if _, err := s.bytes.Write(s.endByte(Question(s.watch.Laps()))); err != nil {
		return err
	}
	received, err := s.recvCount(ctx)
	if err != nil {
		return err
	}
	if !s.shape.Answered {
		s.watch.Stop()
	}
	return verify.Number("the count of messages received", received, uint64(s.watch.Laps()))
}

// readBytes is the server's half of both.
func (s *side) readBytes(ctx context.Context) error {
	defer s.interruptBytes(ctx)()
	for ; ; s.watch.Lap() {
		message := Question(s.watch.Laps())
		n, err := s.bytes.Read(s.in)
		if err == nil && n == 1 && s.in[0] == s.endByte(message)[0] {
			return s.sendCount(ctx, s.watch.Laps())
		}
		if err == nil && n < len(s.in) {
			_, err = s.bytes.ReadFull(s.in[n:])
		}
		if err == nil {
			err = s.check(s.in, message)
		}
		if err == nil && s.shape.Answered {
			s.fill(s.out, Answer(s.watch.Laps()))
			_, err = s.bytes.Write(s.out)
		}
		if err != nil {
			return err
		}
	}
}
