package ucp

import (
	"math"
	"math/bits"

	"github.com/weft/weft/internal/cost"
	"github.com/weft/weft/internal/credit"
	"github.com/weft/weft/uct"
)

// layout is how a payload gets into the transport.
type layout uint8

const (
	layoutShort layout = iota // in the envelope
	layoutCopy                // in pieces that the transport copies
	layoutZcopy               // in pieces that it sends from the user's buffer
)

// protocol is one way to send a tagged message.
type protocol struct {
	layout     layout
	rendezvous bool // the payload waits for its receive
}

func (p protocol) String() string {
	name := [...]string{"short", "copy", "zcopy"}[p.layout]
	if p.rendezvous {
		return "rendezvous-" + name
	}
	return "eager-" + name
}

// protocols is an endpoint's choice of protocol for every size.
type protocols struct {
	maxShort int // up to which every size is sent short
	table    []sized
	attr     *uct.IfaceAttr
}

// sized is a protocol for the sizes from min to the next entry's.
type sized struct {
	min int
	protocol
}

// The model's own constants, in nanoseconds and bytes.
const (
	copyPerByte = 0.1 // a copy within this process
	// unexpectedShare is the chance that an eager message comes before its receive,
	// and has to be copied once more.
	unexpectedShare = 0.25
	// transferMessages is what setting up and pipelining a transfer costs, in messages.
	transferMessages = 5
	// alwaysEager is the size up to which programs may count on buffering.
	alwaysEager = 4 << 10
	// maxPiece bounds what a small message waits behind.
	maxPiece = 1 << 20
)

// chooseProtocols tables the cheapest protocols on l, towards a peer whose
// MaxUnexpected is window.
func chooseProtocols(l *lane, window int64) protocols {
	attr := &l.resource.attr
	latency, overhead, perByte := float64(attr.Cost.Latency), float64(attr.Cost.Overhead), 1e9/attr.Cost.Bandwidth

	maxEager, minRendezvous := math.MaxInt, alwaysEager+1
	if threshold := l.worker.cfg.rendezvous; threshold > 0 {
		maxEager, minRendezvous = threshold-1, threshold
	}
	maxEager = int(min(int64(maxEager), credit.MaxEager(window)))
	minRendezvous = min(minRendezvous, maxEager+1)

	// A short message is copied in and then out; a transfer does both at once.
	const risk = unexpectedShare * copyPerByte
	candidates := []protocol{{layout: layoutShort}}
	lines := []cost.Line{{Fixed: latency + overhead, PerByte: 2*perByte + risk, Max: min(maxEager, attr.AM.Short)}}
	addTransfer := func(how layout, perByte float64) {
		fixed := latency + transferMessages*overhead
		candidates = append(candidates, protocol{how, false}, protocol{how, true})
		lines = append(lines,
			cost.Line{Fixed: fixed, PerByte: perByte + risk, Min: 1, Max: maxEager},
			cost.Line{Fixed: fixed + 2*(latency+overhead), PerByte: perByte, Min: minRendezvous, Max: math.MaxInt})
	}
	addTransfer(layoutCopy, perByte+overhead/float64(attr.AM.Short))
	if l.lends() {
		addTransfer(layoutZcopy, perByte+overhead/float64(attr.AM.Zcopy))
	}

	p := protocols{attr: attr}
	for _, r := range cost.Cheapest(lines) {
		p.table = append(p.table, sized{r.Min, candidates[r.Line]})
	}
	p.maxShort = p.table[1].min - 1 // only short takes size 0, and only rendezvous the largest
	return p
}

func (p *protocols) choose(size int) protocol {
	k := len(p.table) - 1
	for p.table[k].min > size {
		k--
	}
	return p.table[k].protocol
}

// pieceSize returns the size of a transfer's pieces. For copied ones, it weighs the
// overhead of having more against the time for which the receiver idles during the
// first copy. Their sum is least at the geometric mean of the message's size and
// the bytes that one overhead is worth.
func (p *protocols) pieceSize(how protocol, size int) int {
	if how.layout == layoutZcopy {
		return min(p.attr.AM.Zcopy, maxPiece)
	}
	worth := p.attr.Cost.Overhead.Seconds() * p.attr.Cost.Bandwidth
	best := min(max(math.Sqrt(float64(size)*worth), alwaysEager), maxPiece)
	return min(1<<bits.Len(uint(best)-1), p.attr.AM.Short)
}
