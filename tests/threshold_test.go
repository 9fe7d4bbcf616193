package tests

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// requireEager checks, in the plan and in fact, that a send of this size needs no receive.
func (p *pair) requireEager(size int) {
	p.t.Helper()
	require.Regexp(p.t, "^eager", protocolFor(p.a, size), "size %d", size)
	p.send(1, payload(size, size))
	p.expect(1, payload(size, size))
}

// requireRendezvous checks, in the plan and in fact, that a send of this size waits for its receive.
func (p *pair) requireRendezvous(size int) {
	p.t.Helper()
	require.Regexp(p.t, "^rendezvous", protocolFor(p.a, size), "size %d", size)
	s := p.a.StartSend(1, payload(size, size))
	p.settle()
	require.False(p.t, s.Ready(), "a send of %d bytes finished unmatched", size)
	p.expect(1, payload(size, size))
	p.finish(s)
}

func TestRendezvousThreshold(t *testing.T) {
	for _, n := range []int{1, 2, 1000, 4096, 100_000, 2 * large} {
		t.Run(strconv.Itoa(n), func(t *testing.T) {
			eachPair(t, func(_ *testing.T, p *pair) {
				for _, side := range []*pair{p, p.reversed()} {
					side.requireEager(n - 1)
					side.requireRendezvous(n)
					side.requireRendezvous(n + 1)
				}
			}, threshold(n))
		})
	}
}

func TestDefaultIsEagerUpTo4KiB(t *testing.T) {
	eachPair(t, func(_ *testing.T, p *pair) {
		for _, size := range []int{0, 1, small, 4095, 4096} {
			p.requireEager(size)
		}
	})
}

func TestSendsBehaveAsPlanned(t *testing.T) {
	for name, options := range map[string][]option{"default": nil, "tight budget": {budget(tight)}} {
		t.Run(name, func(t *testing.T) {
			eachPair(t, func(_ *testing.T, p *pair) {
				for _, size := range edgeSizes(p.a) {
					if strings.HasPrefix(protocolFor(p.a, size), "eager") {
						p.requireEager(size)
					} else {
						p.requireRendezvous(size)
					}
				}
			}, options...)
		})
	}
}

func TestThresholdIsTheSendersOwn(t *testing.T) {
	over(t, remoteTransports(), func(t *testing.T, transport string) {
		wa, wb := newWorker(t, transport, threshold(1)), newWorker(t, transport)
		l := listen(t, wb)
		p := join(t, transport, wa, wb, l, l.Addr().String())
		p.requireRendezvous(small)
		p.reversed().requireEager(small)
	})
}

func TestBudgetIsTheReceiversAndOverridesThreshold(t *testing.T) {
	over(t, remoteTransports(), func(t *testing.T, transport string) {
		wa, wb := newWorker(t, transport, threshold(large)), newWorker(t, transport, threshold(large), budget(tight))
		l := listen(t, wb)
		p := join(t, transport, wa, wb, l, l.Addr().String())
		p.requireEager(tight / 4)
		p.requireRendezvous(tight / 2)
		p.reversed().requireEager(2 * tight)
	})
}
