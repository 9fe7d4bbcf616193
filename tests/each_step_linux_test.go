package tests

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

func init() {
	// These need the tripwire, which wraps shm and tcp, and hundreds of processes.
	notInVM = append(notInVM, "AtEachStep", "^TestHugeSendTimesOut")
}

// cue is a child's part in a duet.
type cue struct {
	Duet string
	Size int
	Lead bool
	Trip trip
}

// playPart succeeds also if the part was cut short in a way that the contract allows.
var playPart = newChildTask("play", func(ctx context.Context, p *puppet, c cue) (nothing, error) {
	p.tripper.arm(c.Trip)
	err := duets[c.Duet].part(c.Lead)(&voice{ctx: ctx, w: p.w, e: p.e, size: c.Size})
	p.tripper.clear(p.w)
	if isAnyOf(err, io.EOF, ucp.ErrPeerClosed, ucp.ErrAborted, ucp.ErrAccess) && c.Trip.Signal == syscall.SIGSTOP {
		err = nil
	}
	return nothing{}, err
})

var hangUp = newChildTask("close endpoint", func(_ context.Context, p *puppet, _ nothing) (nothing, error) {
	return nothing{}, p.e.Close()
})

func isAnyOf(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}

// accompany has c play its part, and starts the other one here.
func (p *pair) accompany(ctx context.Context, c *child, k cue) (*voice, <-chan error) {
	v := &voice{ctx: ctx, w: p.wb, e: p.b, size: k.Size}
	playPart.start(c, k)
	c.answer() // armed
	return v, async(func() error { return duets[k.Duet].part(!k.Lead)(v) })
}

// eachPart runs f for both parts of every duet.
func eachPart(t *testing.T, f func(t *testing.T, host *pair, k cue)) {
	for _, transport := range remoteTransports() {
		for name, d := range duets {
			for part, lead := range map[string]bool{"lead": true, "follow": false} {
				run(t, transport+"/"+name+"/"+part, func(t *testing.T) {
					f(t, duetSetup(transport).host(t), cue{Duet: name, Size: d.size, Lead: lead})
				})
			}
		}
	}
}

// sweepSteps calls try with steps 1, 2, ... until it reports that the child got through.
// Without TEST_FULL it takes a sample, and a thin one under the race detector, where a process is slow to start.
func sweepSteps(t *testing.T, try func(step int) (tripped bool)) {
	t.Helper()
	rng, count := seeded(t), 0
	for step := 1; try(step); count++ {
		require.Less(t, step, 1000, "the steps never end")
		switch step++; {
		case testenv.Full():
		case cpu.Race:
			step += rng.IntN(4 * step)
		default:
			step += rng.IntN(6)
		}
	}
	require.Positive(t, count)
	t.Logf("tripped at %d steps", count)
}

// No PeerTimeout runs, so only prompt detection can pass.
func TestPeerKilledAtEachStep(t *testing.T) {
	var slowest time.Duration
	eachPart(t, func(t *testing.T, host *pair, k cue) {
		anyPeer := host.wb.StartRecv(only(9), nil)
		sweepSteps(t, func(step int) bool {
			c := duetSetup(host.transport).spawn(t)
			p := host.admit(c)
			defer p.b.Close()
			k.Trip = trip{syscall.SIGKILL, step}
			_, played := p.accompany(p.ctx, c, k)
			if !c.tripped(syscall.SIGKILL) {
				require.NoError(t, await(t, played))
				return false
			}
			died := time.Now()
			if err := await(t, played); err != nil {
				p.requireLost(fmt.Errorf("at step %d: %w", step, err))
			}
			await(t, p.b.Done())
			slowest = max(slowest, time.Since(died))
			if k.Duet != "shutdown" {
				p.requireLost(p.b.Err())
			}
			return true
		})
		q := join(t, host.transport, newWorker(t, host.transport), host.wb, host.l, host.l.Addr().String())
		q.send(9, nil)
		posted{anyPeer, q, nil}.yields(9, nil)
	})
	t.Logf("a death was reported within %v", slowest)
}

// giveUpOnStopped plays k until the child has stopped, ends this side's context and
// overwrites its buffers. The child then gets the original bytes, an error or nothing.
func (p *pair) giveUpOnStopped(c *child, k cue) (tripped bool) {
	t := p.t
	p = p.admit(c)
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	v, played := p.accompany(ctx, c, k)
	if tripped = c.tripped(syscall.SIGSTOP); tripped {
		time.Sleep(time.Millisecond) // lets this side go as far as it can alone
		cancel()
	}
	if err := await(t, played); err != nil {
		require.ErrorIs(t, err, context.Canceled, "at step %d", k.Trip.Step)
	}
	if v.reuse(); k.Duet != "shutdown" {
		require.NoError(t, p.b.Err(), "a context ended the endpoint")
	}
	if tripped {
		c.resume()
	}
	require.True(t, p.b.Shutdown(p.ctx) == nil || k.Duet == "shutdown", "at step %d", k.Trip.Step)
	if tripped {
		playPart.finish(c)
	}
	hangUp.run(c, nothing{})
	for _, b := range v.lent {
		requireUntouched(t, b)
	}
	return tripped
}

func TestPeerStoppedAtEachStep(t *testing.T) {
	eachPart(t, func(t *testing.T, host *pair, k cue) {
		c := duetSetup(host.transport).spawn(t)
		sweepSteps(t, func(step int) bool {
			k.Trip = trip{syscall.SIGSTOP, step}
			return host.giveUpOnStopped(c, k)
		})
	})
}
