package ucp

import (
	"math"

	"github.com/weft/weft/internal/cost"
	"github.com/weft/weft/internal/credit"
)

// layout is how a payload gets into the transport.
type layout uint8

const (
	layoutShort layout = iota // in the envelope
	layoutCopy                // in pieces that the transport copies
	layoutZcopy               // in pieces that it sends from the user's buffer
)

// protocol is one way to carry an operation out. A put or get has only a route.
type protocol struct {
	route      *route
	layout     layout
	rendezvous bool // the payload waits for its receive
	aside      bool // the route is not the envelope's lane alone
}

func (p protocol) String() string { return sendProtocols[p.line()] }

// table is a choice of protocol for every size.
type table []sized

// sized is a protocol for the sizes from min to the next entry's.
type sized struct {
	min int
	protocol
}

func (t table) choose(size int) protocol {
	k := len(t) - 1
	for t[k].min > size {
		k--
	}
	return t[k].protocol
}

// maxShort returns the size up to which every message is sent short. Only that layout
// takes size 0, and it never takes the largest.
func (t table) maxShort() int { return t[1].min - 1 }

// protocols are an endpoint's tables. They never change.
type protocols struct {
	maxShort               int // of tagged
	maxStreamed            int // the most that an envelope can carry
	tagged, active, access table
}

const (
	// alwaysEager is the size up to which programs may count on buffering.
	alwaysEager = 4 << 10
	// maxPiece bounds what a small message waits behind.
	maxPiece = 1 << 20
)

// chooseProtocols tables, towards a peer whose MaxUnexpected is window, first the cheapest
// lanes for each size and then the cheapest protocol on those. Lanes go by nominal costs, so
// that both ends agree and no measurement changes which transport is preferred.
func (e *Endpoint) chooseProtocols(window int64) {
	rails := make([]rail, len(e.lanes))
	for k, l := range e.lanes {
		rails[k] = l.rail
	}
	maxEager, minRendezvous := math.MaxInt, alwaysEager+1
	if threshold := e.worker.cfg.rendezvous; threshold > 0 {
		maxEager, minRendezvous = threshold-1, threshold
	}
	maxEager = int(min(int64(maxEager), credit.MaxEager(window)))

	p, bands, m := &e.protocols, chooseRails(rails, true), model{e, runningMachine()}
	p.tagged = m.table(bands, maxEager, min(minRendezvous, maxEager+1))
	p.active = m.table(bands, math.MaxInt, alwaysEager+1)
	p.maxShort, p.maxStreamed = p.tagged.maxShort(), e.lane.resource.attr.AM.Short
	for _, b := range chooseRails(rails, false) {
		p.access = append(p.access, sized{b.min, protocol{route: e.routeOf(b.rails)}})
	}
}

func (m model) table(bands []band, maxEager, minRendezvous int) (t table) {
	var candidates []protocol
	var lines []cost.Line
	for k, b := range bands {
		last := math.MaxInt
		if k+1 < len(bands) {
			last = bands[k+1].min - 1
		}
		m.price(m.endpoint.routeOf(b.rails), maxEager, minRendezvous, func(p protocol, line cost.Line) {
			line.Min, line.Max = max(line.Min, b.min), min(line.Max, last)
			candidates, lines = append(candidates, p), append(lines, line)
		})
	}
	for _, r := range cost.Cheapest(lines) {
		t = append(t, sized{r.Min, candidates[r.Line]})
	}
	return t
}
