package group

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/ucp"
)

// partWithin is how long Close waits for the other members' workers to take what was sent to them.
const partWithin = 30 * time.Second

// Group is one member's view of a group.
type Group struct {
	door   *door
	secret secret

	formed chan struct{} // closed once the next two are set
	rank   int
	cards  []card

	links     mesh // the group's own traffic
	endpoints mesh // the program's
	successor *lobby
	rounds    turn         // of barriers and exchanges
	calls     atomic.Int32 // in progress

	open      context.Context // ends with Close
	shut      context.CancelFunc
	closeOnce sync.Once
	done      chan struct{} // closed once verdict has been passed on

	mu      sync.Mutex
	verdict error
	retired bool // closed, or being reformed
	streams map[int]*stream
}

// newGroup can be dialed at once, since other members may have the roster first.
func newGroup(d *door) *Group {
	g := &Group{
		door: d, secret: newSecret(), successor: newLobby(0), rounds: newTurn(),
		formed: make(chan struct{}), done: make(chan struct{}), streams: map[int]*stream{},
	}
	g.open, g.shut = context.WithCancel(context.Background())
	g.links = mesh{group: g, role: roleLink, scope: d.scope, links: map[int]*link{}}
	g.endpoints = mesh{group: g, role: roleEndpoint, scope: d.scope.Scope(), links: map[int]*link{}}
	d.add(g)
	return g
}

func (g *Group) card() card { return card{g.secret, g.door.host, g.door.address} }

func (g *Group) form(rank int, cards []card) {
	g.rank, g.cards = rank, cards
	close(g.formed)
}

// awaitForm returns false if the group has ended instead.
func (g *Group) awaitForm() bool {
	select {
	case <-g.formed:
	case <-g.done:
	}
	return closed(g.formed)
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (g *Group) isOwn(rank int) bool { return closed(g.formed) && rank == g.rank }

func (g *Group) host(rank int) string {
	if rank >= len(g.cards) {
		return ""
	}
	return g.cards[rank].host
}

// Rank is this member's number, from 0 to Size-1.
func (g *Group) Rank() int { return g.rank }

// Size is the number of members.
func (g *Group) Size() int { return len(g.cards) }

// String gives the rank and the size. Printing g gives away no secret.
func (g *Group) String() string { return fmt.Sprintf("rank %d of %d", g.rank, g.Size()) }

// Endpoint returns the program's own connection to a rank, and makes it on first use. That member
// need not call anything, and gets the other end if it does. It is never replaced, and closes with g. A failure
// here, or the end of ctx, leaves the group as it was.
//
// What a member sends to its own rank arrives through [Group.Worker].
func (g *Group) Endpoint(ctx context.Context, rank int) (*ucp.Endpoint, error) {
	if err := errors.Join(checkRank(rank, g.Size()), g.Err()); err != nil {
		return nil, wrap("endpoint", err)
	}
	e, err := g.endpoints.to(ctx, rank)
	if verdict := g.Err(); err != nil && verdict != nil {
		err = verdict
	} else if err != nil {
		err = &MemberError{rank, g.host(rank), fmt.Errorf("is not connected: %w", err)}
	}
	return e, wrap("endpoint", err)
}

// Worker returns the scope of the endpoints, for receives from any member and for handlers. Set
// those before a Barrier, and send after it. It closes with g.
func (g *Group) Worker() *ucp.Worker { return g.endpoints.scope }

// Close leaves the group, and returns once the other members' workers have all that this one has
// sent, so that the process may exit. It does not wait for them to leave, and fails only calls
// of theirs that still need this member. If a call of its own is in progress, the group fails.
// It may be called again.
func (g *Group) Close() (err error) {
	g.closeOnce.Do(func() {
		g.mu.Lock()
		g.retired = true
		g.mu.Unlock()
		if g.calls.Load() > 0 {
			_ = g.fail(g.own(fmt.Errorf("has closed the group during a call: %w", net.ErrClosed)))
		}
		patience := tellWithin
		if g.end(net.ErrClosed) {
			patience = partWithin
		}
		<-g.done
		if err = g.part(patience); patience != partWithin {
			err = nil // the failure has been reported
		}
	})
	return wrap("close", err)
}

// discard closes a group that its caller never got.
func (g *Group) discard() {
	g.end(net.ErrClosed)
	<-g.done
	_ = g.part(0) // it has sent nothing that counts
}

func (g *Group) part(patience time.Duration) error {
	g.shut()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	results, count := make(chan error), 0
	for _, m := range []*mesh{&g.links, &g.endpoints} {
		for rank, e := range m.seal() {
			count++
			go func() {
				label.Group.Take()
				defer drop(e)
				if err := e.Shutdown(ctx); err != nil && ctx.Err() != nil {
					results <- &MemberError{rank, g.host(rank), fmt.Errorf("has not taken all that was sent to it: %w", ctx.Err())}
				} else {
					results <- nil // or it has gone, and needs nothing more
				}
			}()
		}
	}
	var errs []error
	for range count {
		errs = append(errs, <-results)
	}
	g.successor.close()
	_ = g.endpoints.scope.Close() // its endpoints have had their say
	g.door.remove(g)
	return errors.Join(errs...)
}
