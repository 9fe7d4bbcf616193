package perf

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/weft/weft/internal/cycles"
	"github.com/weft/weft/internal/perf/stopwatch"
	"github.com/weft/weft/internal/perf/verify"
	"github.com/weft/weft/ucp"
	"github.com/weft/weft/ucpnet"
)

// side is one end of a measurement. Its loops allocate nothing, and need the
// stopwatch to be running. After an error operations may still be in flight, so
// the endpoint is good only for closing.
type side struct {
	worker   *ucp.Worker
	ep       *ucp.Endpoint
	manner   Manner
	isClient bool

	// The run in hand.
	order Order
	shape Shape
	loops loops
	audit verify.Audit

	out, in        []byte
	count          [8]byte // the buffer of sendCount and recvCount
	parcels        parcels
	flight         flight
	lent, borrowed memory
	bytes          *ucpnet.Conn
	handled        chan error // a handler has ended the run
	watch          stopwatch.Watch
}

func newSide(ep *ucp.Endpoint, m Manner) *side {
	cycles.In(0) // the first call takes time, which must not come out of a warm-up
	return &side{worker: ep.Worker(), ep: ep, manner: m, handled: make(chan error, 1)}
}

// loops are the two sides' parts in a run.
type loops struct {
	client, server func(*side, context.Context) error
}

var plainLoops = map[Pattern]loops{
	PingPong:       {(*side).ping, (*side).pong},
	Stream:         {(*side).pour, (*side).drain},
	ActivePingPong: {(*side).pingActive, (*side).awaitHandlers},
	ActiveStream:   {(*side).pourActive, (*side).awaitHandlers},
	Put:            {(*side).put, (*side).awaitEnd},
	Get:            {(*side).get, (*side).awaitEnd},
	FetchAdd:       {(*side).fetchAdd, (*side).awaitEnd},

	TouchedPingPong: {(*side).pingTouched, (*side).pongTouched},
	TouchedStream:   {(*side).pourTouched, (*side).drainTouched},
}

// isPlain reports whether a plain loop can do the run in hand.
func (s *side) isPlain() bool {
	m := s.manner
	_, exists := plainLoops[s.order.Pattern]
	return exists && s.order.Size > 0 && (s.shape.Op != OpAtomic || s.order.Size == 8) &&
		m.InFlight(s.shape) == Manner{}.InFlight(s.shape) && m.Wait != Poll && m.Send != IOV && m.Recv != IOV && !m.Verify
}

func generalLoops(shape Shape) loops {
	switch {
	case shape.Op == OpTag && shape.Answered:
		return loops{(*side).ask, (*side).answer}
	case shape.Op == OpTag:
		return loops{(*side).feed, (*side).consume}
	case shape.Op == OpActive && shape.Answered:
		return loops{(*side).askActive, (*side).awaitHandlers}
	case shape.Op == OpActive:
		return loops{(*side).feed, (*side).awaitHandlers}
	case shape.Op == OpBytes:
		return loops{(*side).writeBytes, (*side).readBytes}
	case shape.Mutual():
		return loops{(*side).askByPut, (*side).answerByPut}
	}
	return loops{(*side).access, (*side).host}
}

// prepare checks o, and gets ready for a run under ctx.
func (s *side) prepare(ctx context.Context, o Order) error {
	if err := o.Check(); err != nil {
		return err
	}
	if o.Pattern == AddPingPong {
		return fmt.Errorf("ucp has no loop for traffic pattern %d", o.Pattern)
	}
	again := o == s.order
	s.order, s.shape, s.audit = o, o.Pattern.Shape(), s.manner.Audit(o, s.audit.Number+1)
	s.resize(int(o.Size))
	if !s.isPlain() {
		s.prepareGeneral(ctx, again)
		return nil
	}
	s.loops = plainLoops[o.Pattern]
	if s.shape.Op == OpActive {
		s.handle(ctx)
	}
	if o.Pattern == TouchedStream {
		s.parcels.resize(int(o.Size))
	}
	return nil
}

func (s *side) prepareGeneral(ctx context.Context, again bool) {
	s.loops = generalLoops(s.shape)
	if !again {
		s.flight = s.newFlight()
	}
	s.flight.next, s.flight.start = 0, s.starter(ctx)
	if s.shape.Op == OpActive {
		s.handleGeneral(ctx)
	}
}

// outByte is what a payload consists of until a loop writes to it.
const outByte = 0x5a

// resize makes both buffers size bytes long. They have room for one at least.
func (s *side) resize(size int) {
	if size > cap(s.out) || s.out == nil {
		// Written once, because pages never written are all one page of zeros,
		// which stays in the cache however large the message is.
		n := max(size, os.Getpagesize())
		s.out, s.in = bytes.Repeat([]byte{outByte}, n), bytes.Repeat([]byte{0xa5}, n)
	}
	s.out, s.in = s.out[:size], s.in[:size]
}

// route returns the way that the last run's data went.
func (s *side) route() ucp.Route {
	if s.shape.Op == OpBytes {
		return s.routeOfBytes()
	}
	r := routeOf(s.ep.Plan(), string(s.shape.Op), len(s.out))
	if s.shape.Sync { // the plan is for ordinary sends
		r.Protocol = strings.NewReplacer("eager", "rendezvous", "short", "copy").Replace(r.Protocol)
	}
	return r
}

// release gives back all but the worker.
func (s *side) release() error {
	var err error
	if s.bytes != nil {
		err, s.bytes = s.bytes.Close(), nil
	}
	return errors.Join(err, s.lent.close(), s.borrowed.close())
}

func (s *side) close() error { return errors.Join(s.release(), s.worker.Close()) }
