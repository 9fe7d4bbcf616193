package tests

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

func init() { notInVM = append(notInVM, "^TestOneOfEight") } // most of it is about shm

var chatterSizes = []int{0, 40, 4000, 70_000, duetThreshold}

// chatter checks echoes until the server closes. It rests between them, so that eight fit on two cores.
var chatter = newChildTask("chatter", func(ctx context.Context, p *puppet, at trip) (nothing, error) {
	p.tripper.set(at)
	for i := 0; ; i++ {
		b := motif(i, chatterSizes[i%len(chatterSizes)])
		err := p.e.Send(ctx, 1, b)
		if clear(b); err == nil {
			var info ucp.Info
			if info, err = p.e.Recv(ctx, only(1), b); err == nil {
				err = checkWholeMotif(info, b, i)
			}
		}
		if isAnyOf(err, io.EOF, ucp.ErrPeerClosed) {
			return nothing{}, nil
		} else if err != nil {
			return nothing{}, fmt.Errorf("message %d: %w", i, err)
		}
		time.Sleep(3 * time.Millisecond)
	}
}).long()

// patron is a client as its server sees it.
type patron struct {
	*pair
	c      *child
	echoes atomic.Int64
	ended  <-chan error
}

// serve echoes what c sends. It checks the bytes unless c is to damage its own.
func (p *pair) serve(c *child, check bool) *patron {
	s := &patron{pair: p.admit(c), c: c}
	s.ended = async(func() error {
		b := make([]byte, duetThreshold)
		for i := 0; ; i++ {
			info, err := s.b.Recv(context.Background(), only(1), b)
			if err == nil && check {
				err = checkMotif(b[:info.N], i)
			}
			if err == nil {
				err = s.b.Send(context.Background(), 1, b[:info.N])
			}
			if err != nil && (check || !isAnyOf(err, ucp.ErrTruncated, ucp.ErrAborted)) {
				return err
			}
			s.echoes.Add(1)
		}
	})
	return s
}

func requireCarryOn(t *testing.T, patrons []*patron) {
	t.Helper()
	var goals []int64
	for _, s := range patrons {
		goals = append(goals, s.echoes.Load()+1+int64(len(chatterSizes)))
	}
	for k, s := range patrons {
		require.Eventually(t, func() bool { return s.echoes.Load() >= goals[k] }, watchdog, time.Millisecond, "client %d", k)
		require.NoError(t, s.b.Err())
	}
}

// amongSeven runs f, which adds the eighth client, while seven healthy ones talk to host.
func amongSeven(t *testing.T, transport string, timeout time.Duration, f func(host *pair, healthy []*patron)) {
	host := duetSetup(transport).host(t, peerTimeout(timeout))
	anyPeer := host.wb.StartRecv(only(markerTag), nil)
	var healthy []*patron
	for range 7 {
		s := host.serve(duetSetup(transport).spawn(t), true)
		chatter.start(s.c, trip{})
		healthy = append(healthy, s)
	}
	requireCarryOn(t, healthy)
	f(host, healthy)
	requireCarryOn(t, healthy)
	require.False(t, anyPeer.Ready())

	var wg sync.WaitGroup
	for _, s := range healthy {
		wg.Go(func() { assert.NoError(t, s.b.Shutdown(bounded(t))) })
	}
	wg.Wait()
	for _, s := range healthy {
		chatter.finish(s.c)
	}
}

func (s *patron) requireLostAlone(healthy []*patron) {
	s.t.Helper()
	s.requireLost(await(s.t, s.ended))
	s.requireLost(s.b.Err())
	require.NoError(s.t, s.b.Close())
	requireCarryOn(s.t, healthy)
}

var haltSignals = map[string]syscall.Signal{"killed": syscall.SIGKILL, "stopped": syscall.SIGSTOP}

// requireHalts waits for s's child to signal itself, and kills it if it has only stopped.
func (s *patron) requireHalts(signal syscall.Signal, healthy []*patron) {
	s.t.Helper()
	require.True(s.t, s.c.tripped(signal))
	if signal == syscall.SIGSTOP {
		requireCarryOn(s.t, healthy)
		require.NoError(s.t, s.b.Err())
		s.c.kill()
	}
	s.requireLostAlone(healthy)
}

func TestOneOfEightHaltsMidStream(t *testing.T) {
	over(t, remoteTransports(), func(t *testing.T, transport string) {
		amongSeven(t, transport, -1, func(host *pair, healthy []*patron) {
			for name, signal := range haltSignals {
				t.Run(name, func(t *testing.T) {
					s := host.in(t).serve(duetSetup(transport).spawn(t), true)
					chatter.start(s.c, trip{signal, 1 + seeded(t).IntN(100)})
					s.requireHalts(signal, healthy)
				})
			}
		})
	})
}

func TestOneOfEightHaltsInASlot(t *testing.T) {
	run(t, "shm", func(t *testing.T) {
		amongSeven(t, "shm", -1, func(host *pair, healthy []*patron) {
			for name, signal := range haltSignals {
				for _, size := range []int{16, 48, 2000} {
					t.Run(fmt.Sprint(name, " ", size), func(t *testing.T) {
						s := host.in(t).serve(duetSetup("shm").spawn(t), true)
						require.Equal(t, "eager-short", protocolFor(s.b, size))
						tearSlot.start(s.c, tear{size, signal})
						s.requireHalts(signal, healthy)
						require.EqualValues(t, tearAfter, s.echoes.Load(), "the torn message was delivered")
					})
				}
			}
		})
	})
}

func TestOneOfEightScribbles(t *testing.T) {
	run(t, "shm", func(t *testing.T) {
		amongSeven(t, "shm", -1, func(host *pair, healthy []*patron) {
			for _, kind := range []string{"zeros", "ones", "noise", "specks", "forged slots"} {
				t.Run(kind, func(t *testing.T) {
					s := host.in(t).serve(duetSetup("shm").spawn(t), false)
					scribble.run(s.c, scrawl{kind, seeded(t).Uint64()})
					requireCarryOn(t, healthy)
					if kind != "forged slots" { // the rest may have done no harm, or have left it silent
						s.c.kill()
					}
					if err := await(t, s.ended); !isAnyOf(err, io.EOF, ucp.ErrPeerClosed) { // it can forge a close
						s.requireLost(err)
					}
					require.NoError(t, s.b.Close())
				})
			}
		})
	})
}

// A client that stays silent, though its socket is open, goes at the PeerTimeout.
func TestOneOfEightFallsSilent(t *testing.T) {
	testenv.Slow(t)
	run(t, "shm", func(t *testing.T) {
		amongSeven(t, "shm", 3*time.Second, func(host *pair, healthy []*patron) {
			torn := host.serve(duetSetup("shm").spawn(t), true)
			tearSlot.start(torn.c, tear{2000, syscall.SIGSTOP})
			require.True(t, torn.c.tripped(syscall.SIGSTOP))
			torn.requireLostAlone(healthy)
		})
	})
}
