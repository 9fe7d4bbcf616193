package tests

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

func init() { notInVM = append(notInVM, "^TestChurn") } // far too many connections for it

// churners is how many rounds are under way at once.
const churners = 8

// hostChurn serves each new peer in the background, until the process ends.
var hostChurn = newChildTask("host churn", func(_ context.Context, p *puppet, _ nothing) (keys [][]byte, err error) {
	for _, kind := range memoryKinds {
		region, err := makeRegion(p.w, kind, small, everyRight)
		if err != nil {
			return nil, err
		}
		drawMotif(region.Bytes(), 1)
		keys = append(keys, region.Key())
	}
	p.w.Handle(1, func(*ucp.ActiveMessage) {})
	go func() {
		for ctx := context.Background(); ; {
			e, err := p.l.Accept(ctx)
			if err != nil {
				return // the peer's next round fails
			}
			go func() {
				defer e.Close()
				b := make([]byte, small)
				if info, err := e.Recv(ctx, only(1), b); err == nil && e.Send(ctx, 1, b[:info.N]) == nil {
					_, _ = e.Recv(ctx, only(2), nil) // either side may close first
				}
			}()
		}
	}()
	return keys, nil
})

type churnArgs struct {
	Transport string
	Addrs     []string
	Keys      [][]byte
	Rounds    int
}

var churnRounds = newChildTask("churn", func(ctx context.Context, p *puppet, a churnArgs) (_ nothing, err error) {
	long := motif(0, duetThreshold)
	var results []<-chan error
	for first := range churners {
		results = append(results, async(func() error {
			for round := first; round < a.Rounds; round += churners {
				if err := a.round(ctx, p.w, round, long); err != nil {
					return fmt.Errorf("round %d: %w", round, err)
				}
			}
			return nil
		}))
	}
	for _, result := range results {
		err = errors.Join(err, <-result)
	}
	return nothing{}, err
}).long()

// round connects, uses, cancels and closes, each in a way that depends on its number.
func (a churnArgs) round(ctx context.Context, w *ucp.Worker, round int, long []byte) error {
	if round%13 == 0 {
		brief, cancel := context.WithTimeout(ctx, time.Duration(round%400)*time.Microsecond)
		defer cancel()
		if e, err := w.Dial(brief, a.Addrs[round%2]); err == nil {
			_ = e.Close() // never fails
		} else if !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	e, err := w.Dial(ctx, a.Addrs[min(round%7, 1)])
	if err != nil {
		return err
	}
	defer e.Close()
	if carriers := tagRoutes(e)[0].Transports; !slices.Equal(carriers, []string{a.Transport}) {
		return fmt.Errorf("carried by %v", carriers)
	}
	b := make([]byte, small)
	if err := errors.Join(e.Send(ctx, 1, motif(round, small)), e.Send(ctx, 9, b), e.SendAM(ctx, 1, nil, b)); err != nil {
		return err
	}
	if err := errors.Join(errOf(e.Recv(ctx, only(1), b)), checkMotif(b, round)); err != nil {
		return err
	}
	if round%5 == 0 { // the Remote is left to the endpoint's Close
		m, err := e.Attach(ctx, a.Keys[round%2])
		if err != nil {
			return err
		}
		if err := errors.Join(m.Get(ctx, b, 0), checkMotif(b, 1)); err != nil {
			return err
		}
	}
	for _, r := range []ucp.Request{e.StartSend(8, long), e.StartRecv(only(8), b)} {
		if _, err := r.Wait(cancelled()); !errors.Is(err, context.Canceled) {
			return fmt.Errorf("a cancelled operation gave: %w", err)
		}
	}
	e.StartRecv(only(7), b) // left pending
	return partWays(ctx, e, round)
}

// partWays mostly has the server close first. The other side's port stays in TIME_WAIT,
// and thousands of the dialer's would leave none for the rest of the host.
func partWays(ctx context.Context, e *ucp.Endpoint, round int) error {
	switch round % 32 {
	case 0:
		return e.Shutdown(ctx)
	case 1:
		return e.Close()
	}
	if err := e.Send(ctx, 2, nil); err != nil {
		return err
	}
	if _, err := e.Recv(ctx, only(2), nil); err != io.EOF {
		return fmt.Errorf("in place of io.EOF: %w", err)
	}
	return nil
}

func TestChurnKeepsMemoryAndDescriptorsFlat(t *testing.T) {
	testenv.Slow(t)
	over(t, remoteTransports(), func(t *testing.T, transport string) {
		server, client, addrs := twoChildren(t, duetSetup(transport))
		args := churnArgs{transport, addrs, hostChurn.run(server, nothing{}), 300}
		coldServer, coldClient := weigh.run(server, nothing{}), weigh.run(client, nothing{})
		churnRounds.run(client, args)
		// Endpoints of the warm-up may still be on their way out, and must not pad the baseline.
		warmServer, warmClient := weigh.run(server, nothing{}).withCountsOf(coldServer), weigh.run(client, nothing{}).withCountsOf(coldClient)
		warmServer.Goroutines += churners // for handlers

		if args.Rounds = 100_000; !testenv.Full() {
			args.Rounds = max(unlessRace(1000), 300)
		}
		churnRounds.run(client, args)
		warmServer.requireWithin(server, 0)
		warmClient.requireWithin(client, 0)
	})
}

func (warm footprint) withCountsOf(cold footprint) footprint {
	cold.Heap, cold.Resident = warm.Heap, warm.Resident
	return cold
}
