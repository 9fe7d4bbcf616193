package perf

import (
	"context"

	"github.com/weft/weft/ucp"
)

// parcelBytes bounds the buffers of a TouchedStream, so that they stay in the
// cache if they can. There are always two, so that one is used while one travels.
const parcelBytes = 256 << 10

// parcel is a buffer, and the operation that has it.
type parcel struct {
	buffer  []byte
	request ucp.Request
}

// parcels is a ring of them.
type parcels struct {
	all  []parcel
	next int
}

// resize gives the ring as many buffers of size bytes as a stream keeps in flight.
func (ps *parcels) resize(size int) {
	if len(ps.all) > 0 && len(ps.all[0].buffer) == size {
		return
	}
	*ps = parcels{all: make([]parcel, min(max(parcelBytes/size, 2), Window))}
	for i := range ps.all {
		ps.all[i].buffer = make([]byte, size)
		WritePayload(ps.all[i].buffer, 1) // so that its pages exist
	}
}

// take waits for the oldest parcel, and makes it the newest.
func (ps *parcels) take(ctx context.Context) (*parcel, ucp.Info, error) {
	p := &ps.all[ps.next]
	if ps.next++; ps.next == len(ps.all) {
		ps.next = 0
	}
	info, err := p.request.Wait(ctx)
	p.request = ucp.Request{}
	return p, info, err
}

// wait waits for every parcel.
func (ps *parcels) wait(ctx context.Context) error {
	for range ps.all {
		if _, _, err := ps.take(ctx); err != nil {
			return err
		}
	}
	return nil
}

// pingTouched is the client's half of TouchedPingPong.
func (s *side) pingTouched(ctx context.Context) error {
	for more := true; more; more = s.watch.Lap() {
		WritePayload(s.out, byte(s.watch.Laps()))
		if err := s.ep.Send(ctx, tagData, s.out); err != nil {
			return err
		}
		if _, err := s.ep.Recv(ctx, matchData, s.in); err != nil {
			return err
		}
		if err := ReadPayload(s.in); err != nil {
			return err
		}
	}
	return s.end(ctx)
}

// pongTouched is the server's half of TouchedPingPong.
func (s *side) pongTouched(ctx context.Context) error {
	for {
		if info, err := s.ep.Recv(ctx, matchData, s.in); err != nil || info.N == 0 {
			return err
		}
		if err := ReadPayload(s.in); err != nil {
			return err
		}
		WritePayload(s.out, byte(s.watch.Laps()))
		if err := s.ep.Send(ctx, tagData, s.out); err != nil {
			return err
		}
		s.watch.Lap()
	}
}

// pourTouched is the client's half of TouchedStream.
func (s *side) pourTouched(ctx context.Context) error {
	for more := true; more; more = s.watch.Lap() {
		p, _, err := s.parcels.take(ctx)
		if err != nil {
			return err
		}
		WritePayload(p.buffer, byte(s.watch.Laps()))
		p.request = s.ep.StartSend(tagData, p.buffer)
	}
	// One end mark for each receive that the server keeps posted.
	for range s.parcels.all {
		p, _, err := s.parcels.take(ctx)
		if err != nil {
			return err
		}
		p.request = s.ep.StartSend(tagData, nil)
	}
	if err := s.parcels.wait(ctx); err != nil {
		return err
	}
	return s.awaitReceipt(ctx)
}

// drainTouched is the server's half of TouchedStream.
func (s *side) drainTouched(ctx context.Context) error {
	s.parcels.next = 0
	for i := range s.parcels.all {
		p := &s.parcels.all[i]
		p.request = s.ep.StartRecv(matchData, p.buffer)
	}
	for {
		p, info, err := s.parcels.take(ctx)
		if err != nil {
			return err
		}
		if info.N == 0 {
			break
		}
		if err := ReadPayload(p.buffer); err != nil {
			return err
		}
		p.request = s.ep.StartRecv(matchData, p.buffer)
		s.watch.Lap()
	}
	if err := s.parcels.wait(ctx); err != nil {
		return err
	}
	return s.ep.Send(ctx, tagData, nil)
}
