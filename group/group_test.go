package group

import (
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/ucp"
)

func TestNobodyPassesABarrierEarly(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) {
		for _, n := range []int{1, 2, 7} {
			m := newTeam(t, n, ucp.Config{Allow: transport})
			var arrived atomic.Int64
			m.all(func(g *Group) error {
				for round := range 50 {
					if round%n == g.Rank() {
						time.Sleep(time.Millisecond)
					}
					arrived.Add(1)
					if err := g.Barrier(m.ctx); err != nil {
						return err
					} else if arrived.Load() < int64(n*(round+1)) {
						return fmt.Errorf("%v passed barrier %d early", g, round)
					}
				}
				return nil
			})
		}
	})
}

func TestExchangeOfEmptyAndLargestValues(t *testing.T) {
	leaktest.Check(t)
	for _, n := range []int{1, 2, 6, 37} {
		m := newTeam(t, n, ucp.Config{})
		var want [][]byte
		for rank := range n {
			want = append(want, payload(rank, rank%3*MaxValue/2))
		}
		got := make([][][]byte, n)
		m.all(func(g *Group) (err error) {
			got[g.Rank()], err = g.Exchange(m.ctx, want[g.Rank()])
			return err
		})
		for _, values := range got {
			require.Equal(t, want, values)
		}
	}
}

func TestBarrierAgainstExchangeIsAnError(t *testing.T) {
	m := newTeam(t, 2, ucp.Config{})
	exchanged := async(func() error { return errOf(m.groups[0].Exchange(m.ctx, nil)) })
	require.ErrorContains(t, m.groups[1].Barrier(m.ctx), "has called Barrier where")
	require.ErrorContains(t, <-exchanged, "has called Barrier where")
}

// All dial each other at once, so many dials cross.
func TestBothEndsGetOneEndpoint(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) {
		const n = 7
		m := newTeam(t, n, ucp.Config{Allow: transport})
		m.all(func(g *Group) error {
			return errors.Join(inParallel(n, func(rank int) error {
				e, err := g.Endpoint(m.ctx, rank)
				if err != nil {
					return err
				}
				if again, _ := g.Endpoint(m.ctx, rank); again != e {
					return errors.New("a second call gives another endpoint")
				}
				if err := e.Send(m.ctx, ucp.Tag(g.Rank()), nil); err != nil {
					return err
				}
				if rank == g.Rank() {
					return errOf(g.Worker().Recv(m.ctx, ucp.Match{Tag: ucp.Tag(rank)}, nil))
				}
				return errOf(e.Recv(m.ctx, ucp.Match{Tag: ucp.Tag(rank)}, nil))
			})...)
		})
	})
}

func TestEndpointsAreMadeOnFirstUseAndKeptApart(t *testing.T) {
	m := newTeam(t, 3, ucp.Config{})
	var stolen []ucp.Request
	for rank, g := range m.groups {
		stolen = append(stolen, g.Worker().StartRecv(ucp.Any(), nil), m.workers[rank].StartRecv(ucp.Any(), nil))
	}
	m.all(func(g *Group) error {
		return errors.Join(g.Barrier(m.ctx), cast(m.ctx, g, 1, payload(0, 1<<20), MulticastOptions{}, false))
	})
	for _, r := range stolen {
		require.False(t, r.Ready())
	}
	require.Empty(t, m.groups[2].endpoints.links)

	e, err := m.groups[1].Endpoint(m.ctx, 2)
	require.NoError(t, err)
	require.NoError(t, e.Send(m.ctx, 5, nil))
	info, err := stolen[4].Wait(m.ctx)
	require.NoError(t, err)
	far, err := m.groups[2].Endpoint(m.ctx, 1)
	require.NoError(t, err)
	require.Same(t, far, info.From)
}

// Whoever has done its part closes at once, and its worker too.
func TestLeavingEarlyHarmsNobody(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) {
		for k := range 15 {
			m, want := newTeam(t, 6, ucp.Config{Allow: transport}), payload(k, k%3*k*100_000)
			m.all(func(g *Group) (err error) {
				if k%4 == 0 {
					err = g.Barrier(m.ctx)
				} else {
					err = cast(m.ctx, g, k%6, want, MulticastOptions{Schedule: schedules[k%5]}, false)
				}
				err = errors.Join(err, g.Close())
				_ = m.workers[g.Rank()].Close() // a peer that closes too may not answer
				return err
			})
		}
	})
}

func TestClosedGroup(t *testing.T) {
	leaktest.Check(t)
	m := newTeam(t, 2, ucp.Config{})
	g := m.groups[0]
	e, err := g.Endpoint(m.ctx, 1)
	require.NoError(t, err)
	require.NoError(t, g.Err())
	require.NoError(t, g.Close())
	<-g.Done()
	for _, err := range []error{
		g.Err(), e.Err(), g.Barrier(m.ctx), g.Multicast(m.ctx, nil, MulticastOptions{}), errOf(g.Probe(m.ctx, 1)),
		errOf(g.Exchange(m.ctx, nil)), errOf(g.Endpoint(m.ctx, 1)), errOf(g.Reform(m.ctx)),
	} {
		require.ErrorIs(t, err, net.ErrClosed)
	}
	require.Equal(t, "rank 0 of 2", fmt.Sprintf("%+v", g))

	require.NoError(t, m.workers[1].Close())
	require.ErrorIs(t, m.awaitEnd(m.groups[1]), net.ErrClosed)
	require.ErrorIs(t, m.groups[1].Barrier(m.ctx), net.ErrClosed)
	require.ErrorIs(t, errOf(m.groups[1].Reform(m.ctx)), net.ErrClosed)
}
