// Package uctperf does package perf's traffic on one transport's own table, with nothing of
// ucp or emulate in between: the uct tests of ucx_perftest.
package uctperf

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/weft/weft/internal/cycles"
	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/internal/perf/spin"
	"github.com/weft/weft/internal/perf/stopwatch"
	"github.com/weft/weft/internal/perf/verify"
	"github.com/weft/weft/internal/setting"
	"github.com/weft/weft/uct"
)

// maxSleep keeps a side going on a transport that fails to wake it.
const maxSleep = 100 * time.Millisecond

// Side is an interface with one endpoint. The server's calls Listen and Answer, and the
// client's Connect and Run. It is for one goroutine, and after an error it is good only
// for Close. Its loops allocate nothing.
type Side struct {
	name     string
	isClient bool
	manner   perf.Manner
	iface    uct.IfaceOps
	memory   uct.Domain
	ep       uct.EndpointOps // zero until it is connected
	failure  error           // the first that an up-call has met

	glance  func() int // the cheapest way to make progress
	pacer   spin.Pacer
	events  uint
	sleeper *sleeper        // nil if it polls
	waker   <-chan struct{} // Done of the context whose end wakes the sleeper

	note      note   // the peer's, until it is taken
	noteBytes []byte // what tell sends from
	errand    slot   // for what is not measured

	// The run in hand.
	kit
	audit   verify.Audit
	arrived int     // messages
	mark    [1]byte // what a verified put is followed by
	watch   stopwatch.Watch
}

// Open opens t on the devices that the filter picks. m must have a Layout of uct's.
func Open(t uct.Transport, devices setting.Filter, m perf.Manner) (_ *Side, err error) {
	cycles.In(0) // the first call takes time, which must not come out of a warm-up
	s := &Side{name: t.Name, manner: m, errand: slot{done: newCompletion()}}
	p := uct.Params{Accept: s.accept, UseDevice: devices.Picks, Memory: &s.memory}
	if p.Logger, err = setting.Logger.Get(); err != nil {
		return nil, err
	}
	if m.Wait == perf.Sleep {
		if s.sleeper, err = newSleeper(); err != nil {
			return nil, err
		}
		p.Wake = s.sleeper.wake
	}
	if s.iface, err = uct.Open(t, p); err != nil {
		return nil, errors.Join(err, s.sleeper.close())
	}
	if s.glance = s.iface.ProgressActive; s.glance == nil {
		s.glance = s.iface.Progress
	}
	if known := s.iface.Query().Devices; len(known) > 0 && !slices.ContainsFunc(known, devices.Picks) {
		return nil, errors.Join(fmt.Errorf("%s has no device of those named; there are %s", t.Name, strings.Join(known, ", ")), s.Close())
	}
	return s, nil
}

// Close releases everything.
func (s *Side) Close() error { return errors.Join(s.iface.Close(), s.release(), s.sleeper.close()) }

// Listen returns the address for the client's Connect. A transport that has socket
// addresses listens at ip alone, if that is valid.
func (s *Side) Listen(ip netip.Addr) ([]byte, error) {
	if s.iface.Listen == nil || !ip.IsValid() {
		return s.iface.Address()
	}
	l, err := s.iface.Listen(netip.AddrPortFrom(ip, 0), s.accept)
	return l.Address, err
}

// Connect starts the connection.
func (s *Side) Connect(address []byte) error {
	s.isClient = true
	err := s.iface.Reachable(address)
	if err == nil {
		s.ep, err = s.iface.Connect(address, s.upcalls())
	}
	if err != nil {
		return fmt.Errorf("%s does not reach the server: %w", s.name, err)
	}
	return nil
}

func (s *Side) accept(ep uct.EndpointOps) uct.Upcalls {
	if s.ep.Close == nil {
		s.ep = ep
	} else {
		_ = ep.Close() // only the client has the address, and it has come twice
	}
	return s.upcalls()
}

func (s *Side) upcalls() uct.Upcalls {
	return uct.Upcalls{Receive: s.receive, Fail: func(err error) { s.fail(fmt.Errorf("peer lost: %w", err)) }}
}

func (s *Side) fail(err error) {
	if s.failure == nil {
		s.failure = err
	}
}

// progress is one turn of any wait. It returns why the wait is in vain, if it is.
func (s *Side) progress(ctx context.Context) error {
	const eventsPerLook = 1024 // at ctx
	switch {
	case s.failure != nil:
		return s.failure
	case s.sleeper != nil:
		return s.progressOrSleep(ctx)
	case s.glance() > 0:
		s.pacer = spin.Pacer{}
		if s.events++; s.events%eventsPerLook != 0 {
			return s.failure
		}
	case !s.pacer.Due():
		return s.failure
	case s.iface.Progress() == 0:
		spin.Yield()
	}
	return errors.Join(s.failure, ctx.Err())
}

func (s *Side) progressOrSleep(ctx context.Context) error {
	if done := ctx.Done(); done != s.waker {
		s.waker = done
		context.AfterFunc(ctx, s.sleeper.wake) // which is harmless after Close
	}
	if s.iface.Progress() == 0 && (s.iface.Arm == nil || s.iface.Arm() == nil) {
		s.sleeper.sleep(&s.iface)
	}
	return errors.Join(s.failure, ctx.Err())
}
