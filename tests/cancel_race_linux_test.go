package tests

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/ucp"
)

func init() { notInVM = append(notInVM, "^TestCancelRacesAcrossProcesses$") } // far too many rounds for it

// Round i's message has tag i. Every so many rounds a message that nobody cancels brings
// the two sides level, so that they race even if they share a core.
const (
	raceLevelEvery = 32
	raceThreshold  = 8192
	raceMostBytes  = 100_000
)

func raceSize(round int) int {
	if round%101 == 0 {
		return raceMostBytes
	}
	return []int{0, 8, 4000, raceThreshold, 20_000}[round%5]
}

// impatience cancels requests about as they finish: it waits less after each that did.
type impatience struct {
	rng  *rand.Rand
	span time.Duration
}

func newImpatience(seed uint64) *impatience { return &impatience{rng: rand.New(rand.NewPCG(seed, 0))} }

func (im *impatience) wait(ended context.Context, r ucp.Request) (ucp.Info, error) {
	delay := time.Duration(im.rng.Int64N(int64(im.span) + 1))
	for start := time.Now(); !r.Ready() && time.Since(start) < delay; { //nolint:revive // Ready does the work
	}
	info, err := r.Wait(ended)
	if err == nil {
		im.span -= im.span / 16
	} else {
		im.span = min(im.span+im.span/8+100, 50*time.Microsecond)
	}
	return info, err
}

type raceArgs struct {
	Rounds int
	Seed   uint64
}

// sendImpatiently returns, for each round, 1 if its send succeeded.
var sendImpatiently = newChildTask("send impatiently", func(ctx context.Context, p *puppet, a raceArgs) ([]byte, error) {
	im, ended := newImpatience(a.Seed), cancelled()
	sent, buf := make([]byte, a.Rounds), make([]byte, raceMostBytes)
	for round := range a.Rounds {
		b := buf[:raceSize(round)]
		drawMotif(b, round)
		start := p.e.StartSend
		if im.rng.IntN(2) == 0 {
			start = p.e.StartSendSync
		}
		if _, err := im.wait(ended, start(ucp.Tag(round), b)); err == nil {
			sent[round] = 1
		} else if !errors.Is(err, context.Canceled) {
			return nil, fmt.Errorf("round %d: %w", round, err)
		}
		if clear(b); round%raceLevelEvery == 0 {
			if err := p.e.SendSync(ctx, markerTag, nil); err != nil {
				return nil, err
			}
		}
	}
	return sent, p.e.Send(ctx, markerTag+1, nil)
}).long()

// receiveImpatiently returns what became of each round's message here: "" if it was never seen.
func receiveImpatiently(ctx context.Context, e *ucp.Endpoint, a raceArgs) ([]string, error) {
	im, ended := newImpatience(a.Seed+1), cancelled()
	fates, buf := make([]string, a.Rounds), make([]byte, raceMostBytes)
	for last, vain := -1, 0; ; {
		var info ucp.Info
		var err error
		if r := e.StartRecv(ucp.Any(), buf); vain < 3 {
			info, err = im.wait(ended, r)
		} else { // the sender needs this core, or is gone
			info, err = r.Wait(ctx)
		}
		if info.From == nil {
			if vain++; vain > 3 || !errors.Is(err, context.Canceled) {
				return nil, fmt.Errorf("after round %d: %w", last, err)
			}
			continue
		}
		round := int(info.Tag)
		switch vain = 0; {
		case info.Tag == markerTag:
			continue
		case info.Tag == markerTag+1:
			return fates, nil
		case round <= last:
			return nil, fmt.Errorf("round %d came after round %d", round, last)
		case err == nil:
			fates[round], err = "whole", checkWholeMotif(info, buf[:raceSize(round)], round)
		case errors.Is(err, ucp.ErrAborted):
			fates[round], err = "aborted", nil
		case errors.Is(err, context.Canceled):
			fates[round], err = "consumed", nil
		}
		if last = round; err != nil {
			return nil, fmt.Errorf("round %d: %w", round, err)
		}
	}
}

func TestCancelRacesAcrossProcesses(t *testing.T) {
	over(t, remoteTransports(), func(t *testing.T, transport string) {
		setup, args := childSetup{Transport: transport, Threshold: raceThreshold}, raceArgs{fullCount(100_000), seeded(t).Uint64()}
		c := setup.spawn(t)
		p := setup.host(t).admit(c)
		sendImpatiently.start(c, args)
		fates, err := receiveImpatiently(within(t, longHaul), p.b, args)
		require.NoError(t, err)

		outcomes := map[string]int{}
		for round, sent := range sendImpatiently.finish(c) {
			outcomes[[]string{"cancelled:", "sent:"}[sent]+fates[round]]++
		}
		t.Log(outcomes)
		require.Zero(t, outcomes["sent:"], "messages were lost")
		require.Zero(t, outcomes["sent:aborted"])
		require.NoError(t, p.b.Err())
		require.Zero(t, p.wb.Stats().UnexpectedBytes, "budget was not given back")
	})
}
