package group

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/ucp"
)

// Reform makes a new group of the members that are still there. All of them must call it, or Close.
// Ranks keep their order, and close up. ctx is as for [Join], and errors give the old ranks. If g had
// not failed, this fails it. Whatever the outcome, g is closed afterwards.
//
// Members that cannot reach each other end up in different groups: where that matters, check the Size.
func (g *Group) Reform(ctx context.Context) (*Group, error) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	_ = g.fail(g.own(errors.New("is forming a new group")))
	if !g.retire() {
		return nil, wrap("reform", net.ErrClosed)
	}
	defer g.door.release()
	defer g.Close()
	defer context.AfterFunc(g.open, cancel)() // Close interrupts this

	// The lowest rank that answers convenes the rest, and may be this member's own.
	for rank := 0; ; rank++ {
		// Each try has a secret of its own: some may have formed a group with the last one.
		next := newGroup(g.door)
		var err error
		if rank < g.rank {
			err = g.rejoin(ctx, next, rank)
		} else {
			err = g.reconvene(ctx, next)
		}
		if err == nil {
			return next, nil
		}
		if next.discard(); g.open.Err() != nil {
			err = net.ErrClosed
		}
		if rank == g.rank || ctx.Err() != nil || errors.Is(err, net.ErrClosed) {
			return nil, wrap("reform", err)
		}
		g.successor.excuse(rank)
	}
}

// retire holds the door open for a successor, unless g is closed or is being reformed.
func (g *Group) retire() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.retired {
		return false
	}
	g.retired = true
	g.door.hold()
	return true
}

func (g *Group) rejoin(ctx context.Context, next *Group, rank int) error {
	if g.knowsLost(rank) {
		return g.Err()
	}
	to := g.cards[rank]
	e, err := dial(ctx, g.door.scope, to, greeting{roleJoin, to.secret, g.rank, g.Size(), next.card()})
	if err != nil {
		return &MemberError{rank, to.host, fmt.Errorf("does not answer: %w", err)}
	}
	return next.follow(ctx, e, g.Size(), MemberError{rank, to.host, nil}, g.host)
}

func (g *Group) reconvene(ctx context.Context, next *Group) error {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	watching, stop := context.WithCancel(ctx)
	defer stop()
	for rank := g.rank + 1; rank < g.Size(); rank++ {
		watchers.Go(func() {
			label.Group.Take()
			if g.awaitDeparture(watching, rank); watching.Err() == nil {
				g.successor.excuse(rank)
			}
		})
	}
	return next.convene(ctx, g.successor, g.rank, g.Size(), g.host)
}

// awaitDeparture returns when rank has died or closed g, or ctx has ended.
func (g *Group) awaitDeparture(ctx context.Context, rank int) {
	if g.knowsLost(rank) {
		return
	}
	to := g.cards[rank]
	e, err := dial(ctx, g.door.scope, to, greeting{role: roleWatch, secret: to.secret, rank: g.rank, size: g.Size()})
	if err != nil {
		return
	}
	defer drop(e)
	select {
	case <-e.Done():
	case <-ctx.Done():
	}
}

// knowsLost spares a second wait for a member that has fallen silent.
func (g *Group) knowsLost(rank int) bool {
	fault, ok := errors.AsType[*MemberError](g.Err())
	return ok && fault.Rank == rank && errors.Is(fault, ucp.ErrPeerLost)
}
