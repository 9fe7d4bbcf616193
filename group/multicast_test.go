package group

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/group/internal/schedule"
	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

func TestEveryScheduleSizeAndRoot(t *testing.T) {
	sizes := []int{0, 1, maxInline, maxInline + 1, 1 << smallBlock, 1<<smallBlock + 1, 2<<20 + 77}
	eachTransport(t, func(t *testing.T, transport string) {
		for _, n := range []int{1, 2, 3, 5, 8, 11} {
			t.Run(fmt.Sprint(n), func(t *testing.T) {
				m, random := newTeam(t, n, ucp.Config{Allow: transport}), rand.New(rand.NewPCG(uint64(n), 1))
				for _, s := range schedules {
					for _, size := range sizes {
						root, want, o, streams := random.IntN(n), payload(random.Int(), size), MulticastOptions{s, random.IntN(2) == 0}, random.Uint64()
						m.all(func(g *Group) error { return cast(m.ctx, g, root, want, o, streams>>g.Rank()&1 == 0) })
					}
				}
			})
		}
	})
}

// The tightest settings expose any reliance on buffering.
func TestAllRootsAtOnceKeepTheirOrder(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) {
		for _, c := range []ucp.Config{{Allow: transport}, {Allow: transport, RendezvousThreshold: 1}} {
			const n = 5
			m := newTeam(t, n, c)
			m.all(func(g *Group) error {
				return errors.Join(inParallel(n+1, func(root int) (err error) {
					for k := 0; k < testenv.Count(80, 30) && err == nil; k++ {
						if root == n {
							err = g.Barrier(m.ctx)
						} else {
							err = cast(m.ctx, g, root, payload(root+n*k, k*k*k%7*k*500), MulticastOptions{schedules[k%5], k%7 == 0}, k%2 == 0)
						}
					}
					return err
				})...)
			})
		}
	})
}

func TestUnreceivedMulticastsHoldUpNothingElse(t *testing.T) {
	const count = 1000
	m, want := newTeam(t, 2, ucp.Config{MaxUnexpected: 1 << 20}), payload(1, maxInline)
	flood := func(g *Group) (err error) {
		for k := 0; k < count && err == nil; k++ {
			err = cast(m.ctx, g, 0, want, MulticastOptions{}, false)
		}
		return err
	}
	sent := async(func() error { return flood(m.groups[0]) })
	time.Sleep(moment)
	m.all(func(g *Group) error { return g.Barrier(m.ctx) })
	require.NoError(t, flood(m.groups[1]))
	require.NoError(t, <-sent)
}

func TestConfirmWaitsForTheLastMember(t *testing.T) {
	m := newTeam(t, 4, ucp.Config{})
	sent := async(func() error { return m.groups[0].Multicast(m.ctx, []byte("x"), MulticastOptions{Confirm: true}) })
	others := async(func() error {
		return errors.Join(inParallel(2, func(k int) error { return cast(m.ctx, m.groups[1+k], 0, []byte("x"), MulticastOptions{}, false) })...)
	})
	last, err := m.groups[3].Probe(m.ctx, 0)
	require.NoError(t, err)
	time.Sleep(moment)
	require.Empty(t, sent)
	require.NoError(t, last.CopyTo(m.ctx, io.Discard))
	require.NoError(t, errors.Join(<-sent, <-others))
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(b []byte) (int, error) { return f(b) }

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

// The root could not finish if any member waited for the whole message before passing it on.
func TestBlocksAreRelayedWithinBoundedMemory(t *testing.T) {
	const n, size = 6, 256 << 20
	m := newTeam(t, n, ucp.Config{})
	for _, s := range schedules[1:] {
		var written [n]atomic.Int64
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		m.all(func(g *Group) error {
			if g.Rank() == 0 {
				var read int64
				return g.MulticastFrom(m.ctx, readerFunc(func(b []byte) (int, error) {
					for rank := 1; rank < n; rank++ {
						if read-written[rank].Load() > size/2 {
							return 0, fmt.Errorf("rank %d is half the message behind", rank)
						}
					}
					read += int64(len(b))
					return len(b), nil
				}), size, MulticastOptions{Schedule: s})
			}
			message, err := g.Probe(m.ctx, 0)
			if err != nil {
				return err
			}
			return message.CopyTo(m.ctx, writerFunc(func(b []byte) (int, error) { written[g.Rank()].Add(int64(len(b))); return len(b), nil }))
		})
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(size), "bytes allocated by all members")
		for rank := 1; rank < n; rank++ {
			require.EqualValues(t, size, written[rank].Load())
		}
		if cpu.Race {
			break // it is slow, and the others differ only in their moves
		}
	}
}

func TestMisuseLosesNothing(t *testing.T) {
	m, want := newTeam(t, 2, ucp.Config{}), payload(1, 100)
	root, other := m.groups[0], m.groups[1]
	require.ErrorContains(t, root.Multicast(m.ctx, nil, MulticastOptions{Schedule: 9}), "no schedule 9")
	require.ErrorContains(t, root.MulticastFrom(m.ctx, bytes.NewReader(nil), -1, MulticastOptions{}), "size is -1")
	require.ErrorContains(t, root.MulticastFrom(m.ctx, nil, 1, MulticastOptions{}), "reader is nil")
	require.ErrorContains(t, errOf(root.Probe(m.ctx, 0)), "its own")
	require.ErrorContains(t, errOf(root.Probe(m.ctx, 2)), "a group of 2 has no rank 2")
	require.ErrorContains(t, errOf(root.Endpoint(m.ctx, -1)), "no rank -1")
	require.ErrorContains(t, errOf(root.Exchange(m.ctx, make([]byte, MaxValue+1))), "limit is 65536")
	require.ErrorContains(t, Message{}.Recv(m.ctx, nil), "not from Probe")

	require.NoError(t, root.Multicast(m.ctx, want, MulticastOptions{}))
	message, err := other.Probe(m.ctx, 0)
	require.NoError(t, err)
	require.ErrorContains(t, errOf(other.Probe(m.ctx, 0)), "has not been placed")
	require.ErrorContains(t, message.Recv(m.ctx, make([]byte, 99)), "100 bytes, and the buffer 99")
	require.ErrorContains(t, message.CopyTo(m.ctx, nil), "writer is nil")
	got := make([]byte, 101)
	require.NoError(t, message.Recv(m.ctx, got))
	require.Equal(t, append(want, 0), got)
	require.ErrorContains(t, message.Recv(m.ctx, got), "placed already")
	m.all(func(g *Group) error { return g.Barrier(m.ctx) })
}

func TestScheduleFollowsSize(t *testing.T) {
	require.Equal(t, schedule.Tree, newHead(64<<10, 8, MulticastOptions{}).kind)
	require.Equal(t, schedule.Pipeline, newHead(64<<10+1, 8, MulticastOptions{}).kind)
	require.Equal(t, schedule.Chain, newHead(64<<20, 8, MulticastOptions{}).kind)
	require.Equal(t, schedule.Pipeline, newHead(64<<20, 100, MulticastOptions{}).kind)
	require.Equal(t, schedule.Chain, newHead(1, 8, MulticastOptions{Schedule: Chain}).kind)
	require.EqualValues(t, smallBlock, newHead(1<<20, 8, MulticastOptions{}).blockShift)
	require.EqualValues(t, largeBlock, newHead(1<<30, 8, MulticastOptions{}).blockShift)
}

func TestNoAllocationPerCall(t *testing.T) {
	if cpu.Race {
		t.Skip("the race detector allocates")
	}
	eachTransport(t, func(t *testing.T, transport string) {
		const n, runs = 3, 200
		m := newTeam(t, n, ucp.Config{Allow: transport})
		round := func(g *Group) func() {
			b := make([]byte, 300<<10)
			return func() {
				check(g.Barrier(m.ctx))
				for _, size := range []int{8, len(b)} {
					if g.Rank() == 0 {
						check(g.Multicast(m.ctx, b[:size], MulticastOptions{Confirm: true}))
						continue
					}
					message, err := g.Probe(m.ctx, 0)
					check(err)
					check(message.Recv(m.ctx, b))
				}
			}
		}
		m.all(func(g *Group) error {
			f := round(g)
			for range runs {
				f()
			}
			if g.Rank() > 0 {
				for range runs + 1 {
					f()
				}
			} else if allocations := testing.AllocsPerRun(runs, f); allocations > 0 {
				return fmt.Errorf("%v allocations in each round", allocations)
			}
			return nil
		})
	})
}
