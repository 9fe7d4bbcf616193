package ucp

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weft/weft/internal/grace"
	"github.com/weft/weft/internal/ticket"
	"github.com/weft/weft/internal/wire"
	"github.com/weft/weft/uct"
)

// A further lane has railPatience to answer, or some times as long as the first one took.
// The dial can do without it, and should not be held up by one that leads nowhere.
const (
	railPatience = 500 * time.Millisecond
	railSlowness = 10
)

// prospect is a lane that a dial may add to its first.
type prospect struct {
	rail
	device  string
	address []byte
	attempt *attempt // nil until it is tried
}

// prospects returns first's lane, and every other that the candidates offer. The connection
// on which the workers met is not among those: it holds the gate open, and is the last resort.
func (d *dial) prospects(first *attempt, candidates []candidate) []prospect {
	attr := first.lane.attr()
	all := []prospect{{rail: newRail(first.lane.resource, attr.Bandwidth), device: attr.Device}}
	for k, c := range candidates {
		var rails []uct.Rail
		address := d.addressOn(c.resource)
		if c.resource.ops.Rails != nil && address != nil {
			rails = c.resource.ops.Rails(address)
		}
		if k == 0 {
			rails = all[0].others(rails)
		} else if len(rails) == 0 && c.address != nil {
			rails = []uct.Rail{{Address: address}}
		}
		for _, r := range rails {
			all = append(all, prospect{rail: newRail(c.resource, r.Bandwidth), device: r.Device, address: r.Address})
		}
	}
	return all[:min(len(all), wire.MaxLanes)]
}

// others returns the rails without the one that p's connection stands for.
func (p prospect) others(rails []uct.Rail) []uct.Rail {
	k := slices.IndexFunc(rails, func(r uct.Rail) bool { return r.Device == p.device })
	if k < 0 {
		k = slices.IndexFunc(rails, func(r uct.Rail) bool { return newRail(p.resource, r.Bandwidth).cost.Bandwidth <= p.cost.Bandwidth })
	}
	if k < 0 {
		return rails
	}
	return slices.Delete(rails, k, k+1)
}

// worthwhile returns the prospects, after the first, that are the cheapest for some size.
func worthwhile(all []prospect) (chosen []*prospect) {
	rails := make([]rail, len(all))
	for k, p := range all {
		rails[k] = p.rail
	}
	bands := slices.Concat(chooseRails(rails, true), chooseRails(rails, false))
	for k := 1; k < len(all); k++ {
		if slices.ContainsFunc(bands, func(b band) bool { return slices.Contains(b.rails, k) }) {
			chosen = append(chosen, &all[k])
		}
	}
	return chosen
}

// addRails joins to first the lanes that are worth having, all at once. One that fails is
// passed over. candidates begin with first's own.
func (d *dial) addRails(ctx context.Context, first *attempt, candidates []candidate, took time.Duration) {
	patience := min(max(railPatience, railSlowness*took), routePatience)
	chosen := worthwhile(d.prospects(first, candidates))
	for _, p := range chosen {
		p.attempt = d.startGreeting(p.resource, func(up uct.Upcalls) (uct.EndpointOps, error) {
			return p.resource.ops.Connect(p.address, up)
		})
	}
	d.awaitRails(ctx, chosen, patience)
	for k, p := range chosen {
		a := p.attempt
		if a.err == nil {
			d.vet(a)
		}
		if a.err == nil {
			proof := d.ticket.Proof(ticket.Dialer, a.nonce, a.welcome.Nonce)
			a.bit, a.lane.proven = 1<<k, true
			a.ask(wire.IDJoin, uint64(k), slices.Concat(proof[:], first.welcome.Nonce[:]), wire.IDReady)
		}
	}
	d.awaitRails(ctx, chosen, patience)
	for _, p := range chosen {
		if a := p.attempt; a.err == nil {
			first.rails = append(first.rails, a)
		} else {
			first.skipped = addSkip(first.skipped, Skipped{p.resource.name, p.device, a.err})
		}
	}
	for _, c := range candidates[1:] {
		if !slices.ContainsFunc(chosen, func(p *prospect) bool { return p.resource == c.resource }) {
			first.skipped = addSkip(first.skipped, Skipped{Transport: c.resource.name, Reason: slower.because(fmt.Errorf("slower than %s", first.lane.resource.name))})
		}
	}
}

func (d *dial) awaitRails(ctx context.Context, chosen []*prospect, patience time.Duration) {
	if len(chosen) == 0 {
		return
	}
	limited, cancel := grace.Within(ctx, patience)
	defer cancel()
	for _, p := range chosen {
		_ = p.attempt.awaitUnder(limited, patience) // the attempt keeps it
	}
}

// onJoin adds a's lane to the handshake whose Welcome had that nonce.
func (a *admission) onJoin(bit uint64, proof, nonce ticket.Token) {
	first := a.lane.worker.admissions.Front()
	for first != nil && first.nonce != nonce {
		first = first.link.Next()
	}
	switch {
	case !a.vet(proof):
	case first == nil || first == a || first.gate != a.gate || first.settled || bit >= wire.MaxLanes || first.rails[bit] != nil:
		a.reject(wire.Refused, fmt.Errorf("there is no handshake that lane %d could join", bit))
	default:
		first.rails[bit], a.settled = a, true
		a.lane.post(wire.IDReady, 0, nil)
	}
}

// loseRail ends e once the first lane has delivered what the peer had sent there. Either
// that lane then fails too, or it brings the answer to a flush.
func (e *Endpoint) loseRail(l *lane, cause error) {
	if e.railFailure == nil && e.err == nil {
		e.railFailure = cause
		e.flush.owe(e.lane, wire.IDFlush, e.flush.header+1)
		e.lastWord = e.flush.header
	}
	l.close()
}
