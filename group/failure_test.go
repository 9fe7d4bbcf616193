package group

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/ucp"
)

// requireGaveUp checks what every member has made of the culprit's failure.
func requireGaveUp(t *testing.T, errs []error, culprit int, cause error) {
	t.Helper()
	for rank, err := range errs {
		if rank == culprit {
			requireFault(t, err, culprit, cause)
		} else {
			requireFault(t, err, culprit, ucp.ErrAborted)
			require.ErrorContains(t, err, cause.Error())
		}
	}
}

// Each member overwrites its buffer once its call has returned, which the race detector watches.
func TestContextEndsAtAnyMoment(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) {
		m, random := newTeam(t, 5, ucp.Config{Allow: transport}), rand.New(rand.NewPCG(1, 2))
		for k := range 15 {
			culprit, after := random.IntN(5), time.Duration(random.IntN(20_000))*time.Microsecond
			requireGaveUp(t, m.each(func(g *Group) (err error) {
				ctx, b := m.ctx, make([]byte, 3<<20)
				if g.Rank() == culprit {
					ctx = within(t, after)
				}
				defer clear(b)
				for err == nil {
					var message Message
					if g.Rank() == k%5 {
						err = g.Multicast(ctx, b, MulticastOptions{schedules[k/3], k%2 == 0})
					} else if message, err = g.Probe(ctx, k%5); err == nil {
						err = message.Recv(ctx, b)
					}
					if err == nil {
						err = g.Barrier(ctx)
					}
				}
				return err
			}), culprit, context.DeadlineExceeded)
			m.reform(0, 1, 2, 3, 4)
		}
		m.all(func(g *Group) error { return exercise(m.ctx, g, transport, 300_000) })
	})
}

func TestIdleMembersHearOfAFailure(t *testing.T) {
	m := newTeam(t, 6, ucp.Config{})
	require.ErrorContains(t, errOf(m.groups[3].Probe(within(t, moment), 2)), "gave up waiting for rank 2")
	requireGaveUp(t, m.each(m.awaitEnd), 3, context.DeadlineExceeded)
}

func TestBrokenReaderOrWriterFailsTheGroup(t *testing.T) {
	leaktest.Check(t)
	m, full := newTeam(t, 4, ucp.Config{}), errors.New("the disk is full")
	for _, size := range []int64{10, 5 << 20} {
		for culprit, cause := range map[int]error{0: io.ErrUnexpectedEOF, 2: full, 3: io.ErrShortWrite} {
			requireGaveUp(t, m.each(func(g *Group) error {
				if g.Rank() == 0 {
					source := strings.Repeat("x", int(size))
					if culprit == 0 {
						source = source[1:]
					}
					return g.MulticastFrom(m.ctx, strings.NewReader(source), size, MulticastOptions{Confirm: true})
				}
				message, err := g.Probe(m.ctx, 0)
				if err == nil {
					err = message.CopyTo(m.ctx, writerFunc(func(b []byte) (int, error) {
						if g.Rank() != culprit {
							return len(b), nil
						}
						return 0, map[int]error{2: full}[culprit]
					}))
				}
				return errors.Join(err, g.Barrier(m.ctx))
			}), culprit, cause)
			m.reform(0, 1, 2, 3)
		}
	}
}

func TestMemberThatHasLeftIsNamedWhenNeeded(t *testing.T) {
	leaktest.Check(t)
	for _, culprit := range []int{0, 2} {
		m := newTeam(t, 5, ucp.Config{})
		m.all(func(g *Group) error { return g.Barrier(m.ctx) })
		require.NoError(t, m.groups[culprit].Close())
		for rank, err := range m.each(func(g *Group) error { return g.Barrier(m.ctx) }) {
			if rank != culprit {
				requireFault(t, err, culprit, ucp.ErrPeerClosed)
			}
		}
		m.reform(min(1, 2-culprit), max(1, 2-culprit), 3, 4)
		m.all(func(g *Group) error { return g.Barrier(m.ctx) })
	}
}

func TestFailureSpreadsAfterRankZeroHasLeft(t *testing.T) {
	leaktest.Check(t)
	m := newTeam(t, 6, ucp.Config{})
	require.NoError(t, errors.Join(m.groups[0].Close(), m.groups[4].Close()))
	require.Error(t, m.groups[2].Barrier(ended))
	for _, rank := range []int{1, 3, 5} {
		requireFault(t, m.awaitEnd(m.groups[rank]), 2, ucp.ErrAborted)
	}
}

func TestMemberThatGoesInMidDialIsNotWaitedFor(t *testing.T) {
	leaktest.Check(t)
	m := newTeam(t, 3, ucp.Config{})
	require.NoError(t, errors.Join(m.groups[2].endpoints.expect(1), m.groups[1].Close()))
	requireFault(t, errOf(m.groups[2].Endpoint(within(t, arrivalCheck*arrivalChecks/2), 1)), 1, ucp.ErrUnreachable)
}

// Ranks 0 and 1 take each other for lost, and each has a follower.
func TestReformAfterOppositeVerdicts(t *testing.T) {
	leaktest.Check(t)
	m := newTeam(t, 4, ucp.Config{})
	for rank, g := range m.groups {
		require.True(t, g.end(&MemberError{Rank: 1 - rank%2, Err: ucp.ErrPeerLost}))
	}
	m.all(func(g *Group) error {
		next, err := g.Reform(m.ctx)
		if err != nil {
			return err
		}
		if err = next.Barrier(m.ctx); next.Size() != 2 {
			err = fmt.Errorf("%v has become %v", g, next)
		}
		return errors.Join(err, next.Close())
	})
}

func TestCloseDuringACall(t *testing.T) {
	leaktest.Check(t)
	m := newTeam(t, 3, ucp.Config{})
	go func() {
		for m.groups[1].calls.Load() == 0 {
			time.Sleep(time.Millisecond)
		}
		check(m.groups[1].Close())
	}()
	requireGaveUp(t, m.each(func(g *Group) error { return errOf(g.Probe(m.ctx, (g.Rank()+1)%3)) }), 1, net.ErrClosed)
}

func TestReformNamesWhoDoesNotCome(t *testing.T) {
	leaktest.Check(t)
	var waiting sync.WaitGroup
	defer waiting.Wait()
	for _, c := range []struct{ absent, impatient int }{{0, 1}, {2, 0}, {2, 3}} {
		waiting.Go(func() {
			t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
				m := newTeam(t, 4, ucp.Config{})
				patient, cancel := context.WithCancel(m.ctx)
				errs := m.each(func(g *Group) error {
					switch g.Rank() {
					case c.absent:
						return nil
					case c.impatient:
						defer cancel()
						return errOf(g.Reform(within(t, 2*time.Second)))
					}
					return errOf(g.Reform(patient))
				})
				cancel()
				requireFault(t, errs[c.impatient], c.absent, context.DeadlineExceeded)
			})
		})
	}
}

func TestReformGoesOnWithoutOneThatCloses(t *testing.T) {
	leaktest.Check(t)
	m := newTeam(t, 5, ucp.Config{})
	leavers := []*Group{m.groups[0], m.groups[3]}
	left := async(func() error {
		time.Sleep(moment)
		return errors.Join(leavers[0].Close(), leavers[1].Close())
	})
	m.reform(1, 2, 4)
	require.NoError(t, <-left)
	m.all(func(g *Group) error { return g.Barrier(m.ctx) })
}

func TestCloseInterruptsReform(t *testing.T) {
	leaktest.Check(t)
	for rank := range 2 {
		m := newTeam(t, 2, ucp.Config{})
		reformed := async(func() error { return errOf(m.groups[rank].Reform(m.ctx)) })
		time.Sleep(moment)
		require.NoError(t, m.groups[rank].Close())
		require.ErrorIs(t, <-reformed, net.ErrClosed)
	}
}
