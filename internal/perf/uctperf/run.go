package uctperf

import (
	"context"

	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/internal/perf/stopwatch"
	"github.com/weft/weft/internal/perf/verify"
	"github.com/weft/weft/ucp"
)

// Run makes one run with no warm-up, and returns its times and the way that the data went.
func (s *Side) Run(ctx context.Context, o perf.Order, l stopwatch.Limit) (*stopwatch.Reading, ucp.Route, error) {
	if err := s.begin(ctx, o); err != nil {
		return nil, ucp.Route{}, err
	}
	loop := s.pour
	if s.shape.Answered {
		loop = s.ping
	}
	l.Abort = ctx.Done()
	s.watch.Start(l)
	if err := loop(ctx); err != nil {
		return nil, ucp.Route{}, err
	}
	return s.watch.Reading(), ucp.Route{Op: string(s.shape.Op), Protocol: string(s.manner.Send), Transports: []string{s.name}}, nil
}

func (s *Side) begin(ctx context.Context, o perf.Order) error {
	if err := s.prepare(o); err != nil {
		return err
	}
	ready, err := s.ask(ctx, note{id: idOrder, number: uint64(o.Size), pattern: o.Pattern, key: s.key()}, idReady)
	if err != nil {
		return err
	}
	return s.attach(ctx, ready.key)
}

// end returns once the server has had all of the run.
func (s *Side) end(ctx context.Context) error {
	if err := s.settle(ctx); err != nil {
		return err
	}
	_, err := s.ask(ctx, note{id: idEnd, number: uint64(s.watch.Laps())}, idReceipt)
	return err
}

// Answer carries out the client's orders until ctx ends or something fails. admit is asked about
// each before any memory is taken for it, and must refuse those that the Manner does not suit.
func (s *Side) Answer(ctx context.Context, admit func(perf.Order) error) error {
	for {
		n, err := s.hear(ctx)
		if err != nil {
			return err
		}
		if n.id != idOrder {
			return n.stray()
		}
		if err := admit(n.order()); err != nil {
			return err
		}
		if err := s.carryOut(ctx, n); err != nil {
			return err
		}
	}
}

func (n note) order() perf.Order { return perf.Order{Pattern: n.pattern, Size: int64(n.number)} }

func (s *Side) carryOut(ctx context.Context, order note) error {
	if err := s.prepare(order.order()); err != nil {
		return err
	}
	if err := s.attach(ctx, order.key); err != nil {
		return err
	}
	if err := s.tell(ctx, note{id: idReady, key: s.key()}); err != nil {
		return err
	}
	if s.shape.Answered {
		if err := s.pong(ctx); err != nil {
			return err
		}
	}
	for {
		n, err := s.hear(ctx)
		if err == nil {
			err = s.acknowledge(ctx, n)
		}
		if err != nil || n.id == idEnd {
			return err
		}
	}
}

// acknowledge answers the end of a round or of the run.
func (s *Side) acknowledge(ctx context.Context, n note) (err error) {
	switch {
	case s.audited() && (n.id == idRound || n.id == idEnd):
		err = s.audit.Advance(s.lent.Bytes(), n.number)
	case n.id != idEnd:
		err = n.stray()
	case s.shape.Op == perf.OpActive:
		err = verify.Number("the count of messages received", uint64(s.arrived), n.number)
	}
	if err != nil {
		return err
	}
	return s.tell(ctx, note{id: idReceipt})
}
