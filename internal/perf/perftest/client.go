package perftest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/internal/perf/stopwatch"
	"github.com/weft/weft/internal/setting"
	"github.com/weft/weft/ucp"
)

// Observer is told what a client finds. Calls never overlap.
type Observer interface {
	// Connected begins the results from one server, or one peer.
	Connected()
	// Interval has one thread's figures so far. It comes about once a second, unless the job is a sweep.
	Interval(thread int, r Result)
	// Measured has the figures of a test at a size. The tests take turns at each size.
	Measured(r Result)
}

// Run does j against the server at a host:port.
func Run(ctx context.Context, j Job, address string, out Observer) error {
	return host{}.run(ctx, j, address, newBudget(j, 1), out)
}

// player is one thread of the client.
type player interface {
	Run(context.Context, perf.Order, stopwatch.Limit) (*stopwatch.Reading, ucp.Route, error)
}

func (h host) run(ctx context.Context, j Job, address string, b *budget, out Observer) (err error) {
	conn, err := (&net.Dialer{Timeout: setting.PeerTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("reach the server: %w", err)
	}
	c := newControl(conn, "the server")
	if err := c.send(message{Protocol: protocol, Job: &j.Options}); err != nil {
		return errors.Join(c.lost(err), conn.Close())
	}
	var opened closers
	defer opened.closeAfter(&err)
	return c.session(ctx, h.beatEvery(), func(ctx context.Context) error {
		players, err := h.connect(ctx, c, j, &opened)
		if err != nil {
			return err
		}
		return measureAll(ctx, j, players, b, out)
	})
}

func (h host) connect(ctx context.Context, c *control, j Job, opened *closers) (players []player, err error) {
	var ways []way
	select {
	case ways = <-c.ways:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if len(ways) != j.Threads {
		return nil, fmt.Errorf("the server has %d threads, not %d", len(ways), j.Threads)
	}
	players = make([]player, j.Threads)
	for k, w := range ways {
		if j.Tests[0].Layer == UCT {
			players[k], err = h.connectUCT(j, w, opened)
		} else {
			players[k], err = h.connectUCP(ctx, j, ipOf(c.conn.RemoteAddr()), w, opened)
		}
		if err != nil {
			return nil, err
		}
	}
	return players, nil
}

func (h host) connectUCT(j Job, w way, opened *closers) (player, error) {
	side, _, err := h.openInterface(j)
	if err != nil {
		return nil, err
	}
	*opened = append(*opened, side.Close)
	for _, size := range j.Sizes { // so that a sweep does not fail half-way
		if err := side.Check(j.Tests[0].order(size)); err != nil {
			return nil, fmt.Errorf("%s with -D %s: %w", j.sizeFlag(), j.Manner.Send, err)
		}
	}
	return side, side.Connect(w.Address)
}

func (h host) connectUCP(ctx context.Context, j Job, server netip.Addr, w way, opened *closers) (player, error) {
	worker, err := h.newWorker(j)
	if err != nil {
		return nil, err
	}
	ep, err := worker.DialWith(ctx, netip.AddrPortFrom(server, w.Port).String(), ucp.DialOptions{Payload: []byte(w.Secret)})
	if err != nil {
		*opened = append(*opened, worker.Close)
		return nil, err
	}
	client := perf.NewClient(ep, j.Manner)
	*opened = append(*opened, client.Close)
	return client, nil
}
