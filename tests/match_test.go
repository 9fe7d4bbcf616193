package tests

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/ucp"
)

func TestMasks(t *testing.T) {
	const top = 1 << 63
	cases := []struct {
		match  ucp.Match
		hit    ucp.Tag
		misses []ucp.Tag
	}{
		{ucp.Match{}, 0, []ucp.Tag{1, top, math.MaxUint64}},
		{ucp.Match{Tag: 5}, 5, []ucp.Tag{0, 4, 7, 5 | 1<<32, 5 | top}},
		{ucp.Match{Tag: math.MaxUint64}, math.MaxUint64, []ucp.Tag{top - 1, math.MaxUint32}},
		{ucp.Match{Tag: 0x100, Ignore: 0xff}, 0x1ab, []ucp.Tag{0xab, 0x3ab}},
		{ucp.Match{Tag: 0x1ff, Ignore: 0xff}, 0x100, []ucp.Tag{0xff}}, // ignored bits of Tag do not count
		{ucp.Match{Tag: 1, Ignore: top}, top | 1, []ucp.Tag{top, 3}},
		{ucp.Match{Tag: top, Ignore: top - 1}, top | 77, []ucp.Tag{77}},
		{ucp.Any(), 0, nil},
		{ucp.Any(), math.MaxUint64, nil},
	}
	eachPair(t, func(_ *testing.T, p *pair) {
		for _, c := range cases {
			for _, on := range p.receivers() {
				for _, expected := range []bool{true, false} {
					var r posted
					if expected {
						r = p.post(on, c.match, small)
					}
					for _, tag := range c.misses {
						p.send(tag, payload(0, small))
					}
					p.send(c.hit, payload(1, small))
					if !expected {
						p.settle()
						r = p.post(on, c.match, small)
					}
					r.yields(c.hit, payload(1, small))
					for _, tag := range c.misses {
						p.expect(tag, payload(0, small))
					}
				}
			}
		}
	})
}

func TestOldestReceiveWins(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		type kind struct {
			on    receiver
			match ucp.Match
		}
		var kinds []kind
		for _, on := range p.receivers() {
			kinds = append(kinds, kind{on, only(7)}, kind{on, ucp.Match{Tag: 4, Ignore: 3}}, kind{on, ucp.Any()})
		}
		for _, first := range kinds {
			for _, second := range kinds {
				older, newer := p.post(first.on, first.match, small), p.post(second.on, second.match, small)
				p.send(7, payload(1, small))
				older.yields(7, payload(1, small))
				require.False(t, newer.Ready())
				p.send(7, payload(2, small))
				newer.yields(7, payload(2, small))
			}
		}
	})
}

// TestMatchingAgreesWithModel plays random sends, receives and cancellations
// against two plain lists. Which message meets which receive does not depend on
// when messages arrive, except around a cancellation.
func TestMatchingAgreesWithModel(t *testing.T) {
	type message struct {
		tag  ucp.Tag
		body []byte
	}
	type receive struct {
		posted
		match ucp.Match
	}
	const rendezvousSize = 2000
	fits := func(r receive, m message) bool { return (r.match.Tag^m.tag)&^r.match.Ignore == 0 }

	eachPair(t, func(t *testing.T, p *pair) {
		rng := seeded(t)
		var (
			messages []message
			receives []receive
			sends    []ucp.Request
		)
		cancel := func(i int) {
			p.settle()
			_, err := receives[i].Wait(cancelled())
			require.ErrorIs(t, err, context.Canceled)
			receives = slices.Delete(receives, i, i+1)
		}
		for step := range 600 {
			switch op := rng.IntN(20); {
			case op < 9:
				m := message{ucp.Tag(rng.IntN(16)), payload(step, 8+rng.IntN(2*rendezvousSize))}
				sends = append(sends, p.a.StartSend(m.tag, m.body))
				if i := slices.IndexFunc(receives, func(r receive) bool { return fits(r, m) }); i >= 0 {
					receives[i].yields(m.tag, m.body)
					receives = slices.Delete(receives, i, i+1)
				} else {
					messages = append(messages, m)
				}
			case op < 19:
				match := ucp.Match{Tag: ucp.Tag(rng.IntN(16)), Ignore: []ucp.Tag{0, 0, 0, 1, 6, 15}[rng.IntN(6)]}
				r := receive{p.post(p.receivers()[rng.IntN(2)], match, 3*rendezvousSize), match}
				if i := slices.IndexFunc(messages, func(m message) bool { return fits(r, m) }); i >= 0 {
					r.yields(messages[i].tag, messages[i].body)
					messages = slices.Delete(messages, i, i+1)
				} else {
					receives = append(receives, r)
				}
			case len(receives) > 0:
				cancel(rng.IntN(len(receives)))
			}
		}
		for len(receives) > 0 {
			cancel(0)
		}
		for _, m := range messages {
			p.post(p.b, ucp.Any(), len(m.body)).yields(m.tag, m.body)
		}
		p.finish(sends...)
	}, threshold(rendezvousSize))
}

func TestEndpointReceivesOnlyFromItsPeer(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		q := p.another()
		r := p.post(p.b, only(1), small)
		q.send(1, payload(1, small))
		q.settle()
		later := p.post(p.b, only(1), small)
		require.False(t, r.Ready())
		require.False(t, later.Ready())

		p.send(1, payload(2, small))
		p.send(1, payload(3, small))
		r.yields(1, payload(2, small))
		later.yields(1, payload(3, small))
		q.expect(1, payload(1, small))
	})
}

func TestWorkerReceivesFromAnyPeer(t *testing.T) {
	leaktest.Check(t)
	server := newWorker(t, "")
	l := listen(t, server)
	pairs := []*pair{join(t, "self", server, server, l, l.Addr().String())}
	for _, transport := range remoteTransports() {
		pairs = append(pairs, join(t, transport, newWorker(t, transport), server, l, l.Addr().String()))
	}

	sizes := []int{small, large, 0, 5000}
	var sends []ucp.Request
	for i, size := range sizes {
		for k, p := range pairs {
			sends = append(sends, p.a.StartSend(ucp.Tag(k), payload(10*k+i, size)))
		}
	}
	next, buf := make([]int, len(pairs)), make([]byte, large)
	for range sends {
		info, err := server.Recv(pairs[0].ctx, ucp.Any(), buf)
		require.NoError(t, err)
		k := int(info.Tag)
		pairs[k].requireWhole(info, info.Tag, buf, payload(10*k+next[k], sizes[next[k]]))
		next[k]++
	}
	pairs[0].finish(sends...)
}

func TestWorkerReceiveOutlivesPeers(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		r := p.wb.StartRecv(only(1), nil)
		probed := blocked(t, func() error { return errOf(p.wb.Probe(p.ctx, only(2))) })
		require.NoError(t, p.a.Close())
		await(t, p.b.Done())
		require.NoError(t, p.b.Close())

		q := p.another()
		q.send(1, nil)
		q.send(2, nil)
		posted{r, q, nil}.yields(1, nil)
		require.NoError(t, await(t, probed))
	})
}
