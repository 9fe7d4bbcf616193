package tests

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/atomics"
	"github.com/weft/weft/ucp"
)

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, watchdog, time.Millisecond)
}

// sumOf adds up the traffic of one op, and checks that transport carried all of it.
func sumOf(t *testing.T, traffic []ucp.Traffic, op, transport string) (sum [2]uint64) {
	t.Helper()
	for _, line := range traffic {
		if line.Op == op {
			require.Equal(t, transport, line.Transport)
			sum[0], sum[1] = sum[0]+line.Count, sum[1]+line.Bytes
		}
	}
	return sum
}

func TestStatsCountEveryMessageOnceWhicheverWayItTakes(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		var tagged, active [2]uint64
		box := p.inbox(1)
		for _, size := range []int{0, 8, small, 4096, 20_000, 70_000, large} {
			b, buf := payload(size, size), make([]byte, size)
			for range 20 {
				posted := p.post(p.b, only(1), size) // before the message
				p.send(1, b)
				posted.yields(1, b)
				p.transfer(1, b) // after it, or while it comes
				sync := p.a.StartSendSync(1, b)
				p.expect(1, b)
				p.finish(sync)
				spinning := async(func() error { return errOf(p.b.Recv(p.ctx, only(1), buf)) })
				p.finish(p.a.StartSendVector(1, cutUp(b)))
				require.NoError(t, await(t, spinning))
				tagged[0], tagged[1] = tagged[0]+4, tagged[1]+4*uint64(size)

				box.pass(nil, b)
				box.pass(payload(1, 24), b)
				active[0], active[1] = active[0]+2, active[1]+2*uint64(size)+24
			}
		}
		a, b := p.a.Stats(), p.b.Stats()
		require.Equal(t, tagged, sumOf(t, a.Sent, "tag", p.transport))
		require.Equal(t, tagged, sumOf(t, b.Received, "tag", p.transport))
		require.Equal(t, active, sumOf(t, a.Sent, "am", p.transport))
		require.Equal(t, active, sumOf(t, b.Received, "am", p.transport))
		require.Empty(t, a.Received)
		require.Empty(t, b.Sent)
	})
}

func TestStatsNameTheProtocolsOfThePlan(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		p.transfer(1, payload(1, small))
		p.transfer(1, payload(2, large))
		line := func(protocol string, size uint64) ucp.Traffic {
			return ucp.Traffic{Op: "tag", Transport: p.transport, Protocol: protocol, Count: 1, Bytes: size}
		}
		require.Equal(t, []ucp.Traffic{line("eager-short", small), line(protocolFor(p.a, large), large)}, p.a.Stats().Sent)
		require.Equal(t, []ucp.Traffic{line("eager-short", small), line("rendezvous", large)}, p.b.Stats().Received)

		_, err := p.a.StartSend(1, payload(2, large)).Wait(cancelled())
		require.Error(t, err)
		p.settle()
		require.Equal(t, [2]uint64{3, small + large}, sumOf(t, p.a.Stats().Sent, "tag", p.transport), "a cancelled send does not count")
		require.Equal(t, [2]uint64{3, small + large}, sumOf(t, p.b.Stats().Received, "tag", p.transport))
	}, rendezvous)
}

func TestStatsTellMappedAccessesFromEmulatedOnes(t *testing.T) {
	for _, kind := range memoryKinds {
		over(t, remoteTransports(), func(t *testing.T, transport string) {
			x := connect(t, transport).exposeNew(kind, large, everyRight)
			require.NoError(t, x.remote.Put(x.ctx, payload(1, large), 0))
			require.NoError(t, x.remote.Get(x.ctx, make([]byte, large), 0))
			require.NoError(t, errOf(x.remote.Atomic64(x.ctx, atomics.Add, 0, 1)))

			protocol, fallbacks := map[string]string{"shm": "mapped", "rc": "zcopy", "tcp": "zcopy"}[transport], 0
			if transport == "shm" && kind == "Register" {
				protocol, fallbacks = "emulated", 1
			}
			sent := x.a.Stats().Sent
			for _, op := range []string{"put", "get"} {
				require.Contains(t, sent, ucp.Traffic{Op: op, Transport: transport, Protocol: protocol, Count: 1, Bytes: large})
			}
			if protocol != "mapped" {
				require.Equal(t, [2]uint64{1, 8}, sumOf(t, sent, "atomic", transport))
			}
			require.EqualValues(t, fallbacks, fallbacksOf(x.wa)[transport+" emulated"])
		})
	}
}

func TestStatsOutliveEndpointsAndScopes(t *testing.T) {
	over(t, remoteTransports(), func(t *testing.T, transport string) {
		p := connect(t, transport)
		child := p.scoped()
		p.transfer(1, payload(1, 10))
		child.transfer(1, payload(1, 100))
		sent := func(w *ucp.Worker) [2]uint64 { return sumOf(t, w.Stats().Sent, "tag", transport) }
		require.Equal(t, [2]uint64{2, 110}, sent(p.wa))
		require.Equal(t, 2, p.wa.Stats().Endpoints)

		require.NoError(t, child.wa.Close())
		require.NoError(t, p.a.Shutdown(p.ctx))
		require.NoError(t, p.wa.Close())
		require.Equal(t, [2]uint64{2, 110}, sent(p.wa))
		require.Equal(t, [2]uint64{1, 100}, sent(child.wa))
		require.Equal(t, [2]uint64{1, 10}, sumOf(t, p.a.Stats().Sent, "tag", transport))
		s := p.wa.Stats()
		require.Equal(t, []uint64{0, 2, 0}, []uint64{uint64(s.Endpoints), s.Connected, s.Lost})
	})
}

func TestStatsShowAStallAndItsEnd(t *testing.T) {
	over(t, remoteTransports(), func(t *testing.T, transport string) {
		p := connect(t, transport, budget(tight))
		require.Zero(t, p.wa.Stats().EndpointStats)
		began, sends := time.Now(), p.overfill(1)
		eventually(t, func() bool { return p.wa.Stats().Stalled == 1 && p.wb.Stats().UnexpectedBytes > tight*9/10 })
		require.LessOrEqual(t, p.wb.Stats().UnexpectedBytes, int64(tight))
		require.Zero(t, p.wa.Scope().Stats().EndpointStats)
		time.Sleep(grace)
		require.EqualValues(t, 1, p.a.Stats().Stalls)
		require.GreaterOrEqual(t, p.a.Stats().StallTime, grace, "a stall counts while it lasts")

		p.drain(1, sends)
		after := p.wa.Stats()
		require.Zero(t, after.Stalled)
		require.GreaterOrEqual(t, after.StallTime, grace)
		require.LessOrEqual(t, after.StallTime, time.Since(began))
		require.Equal(t, after.StallTime, p.wa.Stats().StallTime)
		require.Zero(t, p.wb.Stats().UnexpectedBytes)

		p.overfill(1)
		eventually(t, func() bool { return p.a.Stats().Stalled == 1 })
		require.NoError(t, p.a.Close())
		require.Zero(t, p.wa.Stats().Stalled, "a close ends a stall")
	})
}

func fallbacksOf(w *ucp.Worker) map[string]uint64 {
	counts := make(map[string]uint64)
	for _, f := range w.Stats().Fallbacks {
		counts[fmt.Sprint(f.Transport, " ", f.Reason)] = f.Count
	}
	return counts
}

func TestStatsCountFallbacksByReason(t *testing.T) {
	if !slices.Contains(remoteTransports(), "shm") {
		return // there is nothing to fall back from
	}
	run(t, "the best was taken", func(t *testing.T) {
		p := connect(t, "shm", func(c *ucp.Config) { c.Allow = "" })
		require.Empty(t, fallbacksOf(p.wa))
		require.Empty(t, fallbacksOf(p.wb))
	})
	run(t, "the listener does not allow it", func(t *testing.T) {
		wa, wb := newWorker(t, "shm,tcp"), newWorker(t, "tcp")
		l := listen(t, wb)
		join(t, "tcp", wa, wb, l, l.Addr().String()).another()
		require.Equal(t, map[string]uint64{"shm not-offered": 2, "rc not-allowed": 2}, fallbacksOf(wa))
		require.Equal(t, map[string]uint64{"shm not-allowed": 2, "rc not-allowed": 2}, fallbacksOf(wb))
	})
	run(t, "the dialer does not allow it", func(t *testing.T) {
		wa, wb := newWorker(t, "tcp"), newWorker(t, "shm,tcp")
		l := listen(t, wb)
		join(t, "tcp", wa, wb, l, l.Addr().String())
		require.Equal(t, map[string]uint64{"shm dialer": 1, "rc not-allowed": 1}, fallbacksOf(wb))
	})
}

func TestStatsCountSleepsAndWakeups(t *testing.T) {
	w := newWorker(t, "tcp")
	eventually(t, func() bool { return w.Stats().Sleeps > 0 })
	require.Zero(t, w.Stats().Wakeups)
	// A receive that looks asleep may only be making way for others, and then needs no waking.
	for tries := 0; w.Stats().Wakeups == 0; tries++ {
		require.Less(t, tries, 1000)
		s := w.Scope()
		waiting := blocked(t, func() error { return errOf(s.Recv(bounded(t), only(1), nil)) })
		require.NoError(t, s.Close())
		require.Error(t, await(t, waiting))
	}
}
