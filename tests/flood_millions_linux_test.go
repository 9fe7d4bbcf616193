package tests

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

func init() { notInVM = append(notInVM, "^TestMillionsOfSends") } // far too many for it

const floodBudget = 8 << 20 // the default

type deluge struct {
	Size, Count int
	Active      bool
}

// start starts message i, whose tag is i: the receiver's index then has the most to hold.
func (d deluge) start(e *ucp.Endpoint, i int, b []byte) ucp.Request {
	if d.Active {
		return e.StartSendAM(1, nil, b)
	}
	return e.StartSend(ucp.Tag(i), b)
}

// pour makes d.Count sends. It leaves them be until one waits for the budget, and gives up
// on each of the rest. It returns how many it left.
var pour = newChildTask("pour", func(ctx context.Context, p *puppet, d deluge) (left int, err error) {
	b, ended := motif(1, d.Size), cancelled()
	for ; p.w.Stats().Stalled == 0; left++ {
		if left > floodBudget/16 {
			return 0, errors.New("the sends never stall")
		}
		d.start(p.e, left, b)
		for p.e.Room().Queue == 0 && ctx.Err() == nil {
			time.Sleep(50 * time.Microsecond)
		}
	}
	for i := left; i < d.Count; i++ {
		if _, err := d.start(p.e, i, b).Wait(ended); !errors.Is(err, context.Canceled) {
			return 0, fmt.Errorf("send %d, beyond the budget, gave: %w", i, err)
		}
	}
	brief, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	if _, err := d.start(p.e, d.Count, b).Wait(brief); !errors.Is(err, context.DeadlineExceeded) {
		return 0, fmt.Errorf("a send with a deadline gave: %w", err)
	}
	return left, nil
}).long()

var statsOf = newChildTask("statistics", func(_ context.Context, p *puppet, _ nothing) (ucp.Stats, error) { return p.w.Stats(), nil })

// dam sets a handler that blocks until drainDeluge.
var dam = newChildTask("dam", func(_ context.Context, p *puppet, _ nothing) (nothing, error) {
	p.handled = make(chan error)
	p.w.Handle(1, func(m *ucp.ActiveMessage) { p.handled <- checkMotif(m.Data, 1) })
	return nothing{}, nil
})

var drainDeluge = newChildTask("drain a deluge", func(ctx context.Context, p *puppet, d deluge) (_ nothing, err error) {
	b := make([]byte, d.Size)
	for i := 0; i < d.Count && err == nil; i++ {
		if d.Active {
			err = <-p.handled
			continue
		}
		room := b
		if d.Size >= large && i%1000 != 0 { // all of them would be tens of gigabytes
			room = nil
		}
		var info ucp.Info
		if info, err = p.e.Recv(ctx, ucp.Any(), room); err == nil || errors.Is(err, ucp.ErrTruncated) {
			if err = checkMotif(room, 1); info.Tag != ucp.Tag(i) || info.Size != d.Size {
				err = fmt.Errorf("message %d has tag %d and %d bytes", i, info.Tag, info.Size)
			}
		}
		clear(room)
	}
	return nothing{}, err
}).long()

// serveOther takes a message from a new peer, whose endpoint it then closes.
var serveOther = newChildTask("serve another peer", func(ctx context.Context, p *puppet, _ nothing) (nothing, error) {
	e, err := p.l.Accept(ctx)
	if err != nil {
		return nothing{}, err
	}
	defer e.Close()
	return nothing{}, (&voice{ctx: ctx, e: e, size: large}).recvToEOF()
})

func TestMillionsOfSendsWithNoReceive(t *testing.T) {
	testenv.Slow(t)
	for name, d := range map[string]deluge{"tiny": {Size: 8}, "empty": {}, "large": {Size: large}, "active": {Size: 8, Active: true}} {
		t.Run(name, func(t *testing.T) {
			over(t, remoteTransports(), func(t *testing.T, transport string) {
				if d.Count = 10_000_000; !testenv.Full() {
					d.Count = unlessRace(100_000)
				}
				floodUnreceived(t, childSetup{Transport: transport, Threshold: large}, d)
			})
		})
	}
}

func floodUnreceived(t *testing.T, setup childSetup, d deluge) {
	receiver, sender, addrs := twoChildren(t, setup)
	other := newWorker(t, setup.Transport, rendezvous) // an early eager message would leave its buffers in the pools
	requireOthersCarryOn := func() {
		serveOther.start(receiver, nothing{})
		e := dial(t, other, addrs[0])
		requireCarrier(t, e, setup.Transport)
		require.NoError(t, (&voice{ctx: bounded(t), e: e, size: large}).sendAndShutDown())
		serveOther.finish(receiver)
	}
	dam.run(receiver, nothing{})
	requireOthersCarryOn()
	warmReceiver, warmSender := weigh.run(receiver, nothing{}), weigh.run(sender, nothing{})
	warmReceiver.Goroutines += 2 // a handler that blocks, and one that stands by
	require.Zero(t, statsOf.run(sender, nothing{}).Stalls)

	left := pour.run(sender, d)
	stats := statsOf.run(sender, nothing{})
	require.Equal(t, 1, stats.Stalled)
	require.Positive(t, stats.Stalls)
	var held int64
	for deadline := time.Now().Add(watchdog); held < floodBudget*99/100; time.Sleep(time.Millisecond) {
		held = statsOf.run(receiver, nothing{}).UnexpectedBytes
		require.True(t, time.Now().Before(deadline), "only %d bytes are held", held)
	}
	require.LessOrEqual(t, held, int64(floodBudget+1024)) // active messages may overdraw by one
	requireOthersCarryOn()
	warmReceiver.requireWithin(receiver, floodBudget)
	if d.Size < large {
		warmSender.requireWithin(sender, large)
	} else { // it keeps a request for each that it has announced
		warmSender.requireWithin(sender, left*1024)
	}

	d.Count = left
	drainDeluge.run(receiver, d)
	sender.do(order{Op: "flush"})
	require.Zero(t, statsOf.run(sender, nothing{}).Stalled)
	sender.do(order{Op: "shut down endpoint"})
	require.Equal(t, answer{Text: "EOF"}, receiver.do(messages("drain", ucp.Tag(left), 0, 1)), "a cancelled send arrived")
}
