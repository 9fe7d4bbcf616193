package perf

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/weft/weft/internal/perf/stopwatch"
	"github.com/weft/weft/ucp"
)

// Client measures against one server. It is for one goroutine, and after an
// error it is good only for Close.
type Client struct {
	side *side
}

// Dial makes a worker and connects it to the server at addr.
func Dial(ctx context.Context, cfg ucp.Config, addr string) (*Client, error) {
	w, err := ucp.NewWorker(cfg)
	if err != nil {
		return nil, err
	}
	ep, err := w.Dial(ctx, addr)
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return NewClient(ep, Manner{}), nil
}

// NewClient takes over ep's worker. The Server at the other end must have the same Manner.
func NewClient(ep *ucp.Endpoint, m Manner) *Client {
	s := newSide(ep, m)
	s.isClient = true
	return &Client{side: s}
}

// Close closes the worker, which ends the server's Serve.
func (c *Client) Close() error { return c.side.close() }

// Measure does a Job that lasts about d.
func (c *Client) Measure(ctx context.Context, p Pattern, size int, d time.Duration) (Result, error) {
	return c.Do(ctx, Job{Pattern: p, Size: size, Time: d})
}

// Do carries j out.
func (c *Client) Do(ctx context.Context, j Job) (Result, error) {
	o := Order{Pattern: j.Pattern, Size: int64(j.Size)}
	run := func(l stopwatch.Limit) (Result, error) { return c.run(ctx, o, l) }
	warm, warmLaps, err := j.warmUp(run)
	if err != nil {
		return Result{}, err
	}
	l := stopwatch.Limit{Laps: math.MaxInt, Time: j.Time}
	switch fit := warm.Rate() * j.Time.Seconds(); {
	case !shapes[j.Pattern].Windowed:
	case fit < Window:
		// A stream starts a whole window before the clock has a say, which on a
		// slow machine can be many times the time allowed.
		l.Laps = int(fit)
	case warmLaps < Window:
		// Pools grow until a window has been in flight. That happens once, and
		// must not be counted as a cost per message.
		if _, err := run(stopwatch.Limit{Laps: Window, Time: j.Time}); err != nil {
			return Result{}, err
		}
	}
	return run(l)
}

// Idle exchanges some messages and then none for d, and returns the costs of
// that silence. Meanwhile the server waits in a receive, and the client makes
// no call at all. The Result has only a Size, a Route and Costs.
func (c *Client) Idle(ctx context.Context, d time.Duration) (Result, error) {
	o := Order{Pattern: PingPong, Size: 8}
	warm, err := c.run(ctx, o, stopwatch.Limit{Laps: maxWarmUpLaps, Time: maxWarmUp})
	if err != nil {
		return Result{}, err
	}
	costs, err := c.exchange(ctx, o, func() error {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
		return c.side.ep.Send(ctx, tagData, nil)
	})
	return Result{Size: warm.Size, Route: warm.Route, Costs: costs}, err
}

// Run makes one run with no warm-up, and returns its times and the way that the data went.
func (c *Client) Run(ctx context.Context, o Order, l stopwatch.Limit) (*stopwatch.Reading, ucp.Route, error) {
	if _, err := c.time(ctx, o, l); err != nil {
		return nil, ucp.Route{}, err
	}
	return c.side.watch.Reading(), c.side.route(), nil
}

func (c *Client) run(ctx context.Context, o Order, l stopwatch.Limit) (Result, error) {
	costs, err := c.time(ctx, o, l)
	if err != nil {
		return Result{}, err
	}
	r := resultOf(c.side.watch.Reading(), o.Pattern, int(o.Size))
	r.Route, r.Costs = c.side.route(), costs
	return r, nil
}

func (c *Client) time(ctx context.Context, o Order, l stopwatch.Limit) (Costs, error) {
	s := c.side
	return c.exchange(ctx, o, func() error {
		l.Abort = ctx.Done()
		s.watch.Start(l)
		return s.loops.client(s, ctx)
	})
}

// exchange is the client's part of the protocol, with traffic in the middle.
func (c *Client) exchange(ctx context.Context, o Order, traffic func() error) (costs Costs, err error) {
	s := c.side
	if err := s.prepare(ctx, o); err != nil {
		return costs, err
	}
	if err := sendControl(ctx, s.ep, o); err != nil {
		return costs, err
	}
	if err := c.getReady(ctx); err != nil {
		return costs, err
	}
	if costs.Client, err = usageOf(traffic); err != nil {
		return costs, err
	}
	costs.Server, err = recvControl[Usage](ctx, s.ep)
	return costs, err
}

// getReady returns when the server is about to enter its loop.
func (c *Client) getReady(ctx context.Context) error {
	s := c.side
	if s.shape.Mutual() {
		if err := s.lend(); err != nil {
			return err
		}
		if err := s.ep.Send(ctx, tagControl, s.lent.key); err != nil {
			return err
		}
	}
	if err := s.openBytes(ctx); err != nil {
		return err
	}
	key, err := recvKey(ctx, s.ep)
	if err == nil && s.shape.Remote() {
		err = s.borrow(ctx, key)
	}
	return err
}
