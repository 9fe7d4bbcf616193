package ucp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/weft/weft/internal/grace"
)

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
			e.hinder()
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

// Close closes listeners and endpoints and revokes keys, leaving no goroutine or
// descriptor. It gives completed sends a second to leave, and returns an error if it
// abandons any. Only Region.Close unmaps a region. It does not wait for handlers that are
// running, so one of them may call it. It may be called again.
func (w *Worker) Close() (err error) {
	w.closeOnce.Do(func() {
		if err = w.stop(); w.parent == nil {
			w.tunnels.Wait()
			err = errors.Join(err, w.engine.Close())
		}
	})
	return opError("close", nil, err)
}

func (w *Worker) stop() error {
	w.engine.Lock()
	defer w.engine.Unlock()
	if w.closed { // with its parent
		return nil
	}
	errs := []error{w.closeListeners()}
	for a := w.attempts.Front(); a != nil; {
		next := a.link.Next()
		if a.lane.worker.within(w) {
			a.fail(net.ErrClosed)
		}
		a = next
	}
	for s := range w.family {
		s.closed = true
		s.failPosted(&s.tags, net.ErrClosed)
		s.notices.close(net.ErrClosed)
	}
	if w.parent == nil {
		w.engine.Stir()
		errs = append(errs, w.memory.Revoke())
	}
	errs = append(errs, w.closeEndpoints())
	for s := range w.family {
		for q := range s.queues { // they have the results of what has just failed
			q.close()
		}
	}
	if w.parent != nil {
		w.parent.scopes.Remove(&w.inParent)
		return errors.Join(errs...)
	}
	for a := w.admissions.Front(); a != nil; a = w.admissions.Front() {
		a.fail(net.ErrClosed)
	}
	w.pulse.stop()
	w.dismiss()
	return errors.Join(append(errs, w.closeResources())...)
}

func (w *Worker) closeEndpoints() (err error) {
	endpoints := w.allEndpoints()
	for _, e := range endpoints {
		e.close()
	}
	parting, cancel := grace.Within(context.Background(), closeGrace)
	defer cancel()
	// Those whose peers had gone before are not this call's to abandon.
	endpoints = slices.DeleteFunc(endpoints, func(e *Endpoint) bool { return e.lane.closed })
	abandoned := 0
	for _, e := range endpoints {
		if !e.lane.closed {
			w.await(parting, e.awaitParting())
		}
		if !e.confirmed() && !e.peerClosed {
			abandoned++
		}
	}
	if abandoned > 0 {
		err = fmt.Errorf("abandoned completed sends on %d endpoints: their peers did not confirm them within %v", abandoned, closeGrace)
	}

	w.runAgenda()
	for _, e := range endpoints {
		e.lose(net.ErrClosed)
	}
	return err
}

func (w *Worker) closeListeners() error {
	var errs []error
	for s := range w.family {
		for l := s.listeners.Front(); l != nil; l = s.listeners.Front() {
			errs = append(errs, l.close())
		}
	}
	return errors.Join(errs...)
}
