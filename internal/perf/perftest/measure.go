package perftest

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/internal/perf/stopwatch"
	"github.com/weft/weft/ucp"
)

// maxWarmUp is ucx_perftest's.
const maxWarmUp = 100 * time.Millisecond

func measureAll(ctx context.Context, j Job, players []player, b *budget, out Observer) error {
	out.Connected()
	for _, size := range j.Sizes {
		for _, t := range j.Tests {
			r, err := measurement{job: j, test: t, size: size, time: b.take(time.Now())}.take(ctx, players, out)
			if err != nil {
				return fmt.Errorf("%s at %s: %w", t.Name, perf.FormatSize(size), err)
			}
			out.Measured(r)
		}
	}
	return nil
}

// measurement is one test at one size.
type measurement struct {
	job  Job
	test Test
	size int
	time time.Duration // of the timed run, at most
}

// take has all threads warm up, and then start together.
func (m measurement) take(ctx context.Context, players []player, out Observer) (Result, error) {
	limits := make([]stopwatch.Limit, len(players))
	err := together(ctx, len(players), func(ctx context.Context, k int) (err error) {
		limits[k], err = m.warmUp(ctx, players[k])
		return err
	})
	if err != nil {
		return Result{}, err
	}

	// Reports may come from a handler, which an error does not wait for.
	var reporting sync.Mutex
	over := false
	defer func() { reporting.Lock(); over = true; reporting.Unlock() }()
	readings, routes := make([]*stopwatch.Reading, len(players)), make([]ucp.Route, len(players))
	err = together(ctx, len(players), func(ctx context.Context, k int) (err error) {
		if !m.job.IsSweep() {
			limits[k].Report = func(r *stopwatch.Reading) {
				reporting.Lock()
				defer reporting.Unlock()
				if !over {
					out.Interval(k, m.result(ucp.Route{}, r))
				}
			}
		}
		readings[k], routes[k], err = players[k].Run(ctx, m.test.order(m.size), limits[k])
		return err
	})
	if err = cmp.Or(err, ctx.Err()); err != nil { // a run that was cut short is no result
		return Result{}, err
	}
	return m.result(routes[0], readings...), nil
}

// warmUp makes runs of doubling length, and returns the limit for the timed one.
func (m measurement) warmUp(ctx context.Context, p player) (stopwatch.Limit, error) {
	began, allowed, fastest := time.Now(), min(m.time/3, maxWarmUp), 0.0
	for laps, left := 1, m.job.WarmUp; left > 0; laps *= 2 {
		r, _, err := p.Run(ctx, m.test.order(m.size), stopwatch.Limit{Laps: min(laps, left), Time: allowed})
		if err != nil {
			return stopwatch.Limit{}, err
		}
		if left, fastest = left-r.Laps, max(fastest, r.Rate()); time.Since(began) >= allowed {
			break
		}
	}
	l := stopwatch.Limit{Laps: cmp.Or(m.job.Iterations, math.MaxInt), Time: m.time}
	// A whole window starts before the clock has a say, which on a slow machine can be many times the time allowed.
	if fit := fastest * m.time.Seconds(); m.job.WarmUp > 0 && fit < float64(m.job.Manner.InFlight(m.test.Pattern.Shape())) {
		l.Laps = min(l.Laps, int(fit))
	}
	return l, nil
}

// budget shares out a job's time, so that a measurement that overruns shortens the
// later ones instead of lengthening the whole.
type budget struct {
	end    time.Time
	shares int           // how many more times take will be called
	fixed  time.Duration // unless it is zero, what each gets instead
}

// newBudget is for doing j so many times.
func newBudget(j Job, times int) *budget {
	if j.Time == 0 || !j.IsSweep() {
		return &budget{fixed: cmp.Or(j.Time, stopwatch.Forever)}
	}
	return &budget{end: time.Now().Add(j.Time), shares: times * len(j.Tests) * len(j.Sizes)}
}

// take returns the time for one measurement, less that for its warm-up.
func (b *budget) take(now time.Time) time.Duration {
	if b.fixed > 0 {
		return b.fixed
	}
	share := max(b.end.Sub(now), 0) / time.Duration(b.shares)
	b.shares--
	return share * 3 / 4
}
