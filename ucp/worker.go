package ucp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/progress"
	"github.com/weft/weft/internal/ticket"
)

// Worker owns transports and endpoints. One serves a process; one per core
// scales the message rate. It admits nobody until it listens.
type Worker struct {
	// engine's lock guards all that can change in the worker, and in its
	// listeners, endpoints, lanes and requests.
	engine progress.Engine
	closed bool

	tags    tagQueues
	seq     uint64 // the age of the newest entry in any tag queue
	spares  spares
	buffers am.Pool

	agenda
	resources []*resource // the lowest latency first
	skipped   []Skipped   // transports that carry no data for this worker

	endpoints  list.List[Endpoint] // until both closed and without a lane
	listeners  list.List[Listener]
	gates      map[ticket.Token]*gate
	admissions list.List[admission] // handshakes with dialers, oldest first
	attempts   list.List[attempt]   // handshakes with listeners
	pulse      pulse

	id        ticket.Token
	cfg       settings
	closeOnce sync.Once
}

// NewWorker opens the transports that cfg allows. It fails if a setting is
// malformed or no transport is left.
func NewWorker(cfg Config) (*Worker, error) {
	w, err := newWorker(cfg)
	return w, opError("new worker", nil, err)
}

func newWorker(cfg Config) (*Worker, error) {
	s, err := cfg.resolve()
	if err != nil {
		return nil, err
	}
	w := &Worker{id: ticket.NewToken(), cfg: s, gates: make(map[ticket.Token]*gate)}
	if err := w.engine.Init(progress.Source{Poll: w.poll, Arm: w.arm, Settle: w.settle}); err != nil {
		return nil, err
	}
	if err := w.openResources(); err != nil {
		return nil, errors.Join(err, w.closeResources(), w.engine.Close())
	}
	w.engine.Start()
	return w, nil
}

// Shutdown shuts every endpoint down, then closes. An endpoint that has ended
// counts as failed only if sends of ours may not have reached the peer. If ctx ends
// before all have flushed, nothing is closed.
func (w *Worker) Shutdown(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return opError("shutdown", nil, err)
	}
	w.engine.Lock()
	finished, err := w.shutdown(ctx)
	w.engine.Unlock()
	if !finished {
		return err
	}
	return errors.Join(err, w.Close())
}

func (w *Worker) shutdown(ctx context.Context) (finished bool, _ error) {
	// No endpoint closes before all have flushed: it may be the other end of one
	// that is still sending.
	if !w.closed && !w.flushAll(ctx) {
		return false, opError("shutdown", nil, ctx.Err())
	}
	if w.closed {
		return false, opError("shutdown", nil, net.ErrClosed)
	}
	errs := []error{w.closeListeners()}
	var shutdowns []*request
	for _, e := range w.allEndpoints() {
		shutdowns = append(shutdowns, e.startShutdown())
	}
	if !w.awaitAll(ctx, shutdowns) {
		return false, errors.Join(append(errs, opError("shutdown", nil, ctx.Err()))...)
	}
	for _, r := range shutdowns {
		if e := r.endpoint; !e.confirmed() || e.cutShort {
			errs = append(errs, opError("shutdown", e, cmp.Or(r.err, ErrPeerClosed)))
		}
	}
	return true, errors.Join(errs...)
}

// flushAll refuses new operations while it flushes every endpoint. It returns
// false if ctx ended first.
func (w *Worker) flushAll(ctx context.Context) bool {
	var flushes []*request
	for _, e := range w.allEndpoints() {
		if e.err == nil {
			e.draining++
			flushes = append(flushes, e.startFlush(kindFlush))
		}
	}
	finished := w.awaitAll(ctx, flushes)
	for _, r := range flushes {
		r.endpoint.draining--
	}
	return finished
}

// awaitAll returns false if ctx cancelled any of the requests.
func (w *Worker) awaitAll(ctx context.Context, requests []*request) bool {
	for _, r := range requests {
		w.await(ctx, r)
	}
	return !slices.ContainsFunc(requests, func(r *request) bool { return r.cancelled })
}

// closeGrace is how long Close lets completed sends leave.
const closeGrace = time.Second

// Close closes listeners and endpoints, leaving no goroutine or descriptor. It
// gives completed sends a second to leave, and returns an error if it abandons
// any. It may be called again.
func (w *Worker) Close() (err error) {
	w.closeOnce.Do(func() { err = opError("close", nil, errors.Join(w.stop(), w.engine.Close())) })
	return err
}

func (w *Worker) stop() error {
	w.engine.Lock()
	defer w.engine.Unlock()
	w.closed = true
	errs := []error{w.closeListeners()}
	for a := w.attempts.Front(); a != nil; a = w.attempts.Front() {
		a.fail(net.ErrClosed)
	}
	w.failPosted(&w.tags, net.ErrClosed)

	endpoints := w.allEndpoints()
	for _, e := range endpoints {
		e.close()
	}
	grace, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	// Those whose peers had gone before are not this call's to abandon.
	endpoints = slices.DeleteFunc(endpoints, func(e *Endpoint) bool { return e.lane.closed })
	abandoned := 0
	for _, e := range endpoints {
		if !e.lane.closed {
			w.await(grace, e.awaitParting())
		}
		if !e.confirmed() && !e.peerClosed {
			abandoned++
		}
	}
	if abandoned > 0 {
		errs = append(errs, fmt.Errorf("abandoned completed sends on %d endpoints: their peers did not confirm them within %v", abandoned, closeGrace))
	}

	w.runAgenda()
	for _, e := range endpoints {
		e.lose(net.ErrClosed)
	}
	for a := w.admissions.Front(); a != nil; a = w.admissions.Front() {
		a.fail(net.ErrClosed)
	}
	w.pulse.stop()
	return errors.Join(append(errs, w.closeResources())...)
}

func (w *Worker) closeListeners() error {
	var errs []error
	for l := w.listeners.Front(); l != nil; l = w.listeners.Front() {
		errs = append(errs, l.close())
	}
	return errors.Join(errs...)
}

// allEndpoints returns a copy of the list, for loops that change it.
func (w *Worker) allEndpoints() []*Endpoint {
	all := make([]*Endpoint, 0, w.endpoints.Len())
	for e := w.endpoints.Front(); e != nil; e = e.inWorker.Next() {
		all = append(all, e)
	}
	return all
}
