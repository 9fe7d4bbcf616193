package perf

import (
	"context"

	"github.com/weft/weft/atomics"
)

// put is the client's half of Put.
func (s *side) put(ctx context.Context) error {
	var w window
	for more := true; more; more = s.watch.Lap() {
		r := w.oldest()
		if _, err := r.Wait(ctx); err != nil {
			return err
		}
		*r = s.borrowed.remote.StartPut(s.out, 0)
	}
	if err := w.wait(ctx); err != nil {
		return err
	}
	if err := s.ep.Flush(ctx); err != nil {
		return err
	}
	return s.end(ctx)
}

// get is the client's half of Get.
func (s *side) get(ctx context.Context) error {
	for more := true; more; more = s.watch.Lap() {
		if err := s.borrowed.remote.Get(ctx, s.in, 0); err != nil {
			return err
		}
	}
	return s.end(ctx)
}

// fetchAdd is the client's half of FetchAdd.
func (s *side) fetchAdd(ctx context.Context) error {
	for more := true; more; more = s.watch.Lap() {
		if _, err := s.borrowed.remote.Atomic64(ctx, atomics.Add, 0, 1); err != nil {
			return err
		}
	}
	return s.end(ctx)
}

// awaitEnd is the server's half of the three. Waiting in a receive, it makes
// progress, as ucx_perftest's server does.
func (s *side) awaitEnd(ctx context.Context) error {
	_, err := s.ep.Recv(ctx, matchData, nil)
	return err
}
