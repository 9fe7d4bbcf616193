package group

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/weft/weft/internal/grace"
	"github.com/weft/weft/ucp"
)

// A failure spreads over the links: a member that learns of one tells all its neighbours, and then
// closes its links, which ends its own calls. Every member has a link to whomever it waits for, and one
// to rank 0 or, once that has left, to the next in a ring.
const (
	// tellWithin bounds the wait for a link to take a verdict.
	tellWithin = 200 * time.Millisecond
	// A neighbour may have gone only because of another's fault, so it is blamed after a pause in which
	// that news can arrive. One that closes in good order has more likely been told something.
	lostGrace, closedGrace = 150 * time.Millisecond, 500 * time.Millisecond
)

// Done is closed when the group has failed, or this member has closed it.
func (g *Group) Done() <-chan struct{} { return g.done }

// Err says why Done was closed, and is nil before: a [*MemberError], or net.ErrClosed.
func (g *Group) Err() error {
	if !closed(g.done) {
		return nil
	}
	return g.verdict // which is fixed by then
}

// decide reports whether verdict is the first. If so, the caller must close done.
func (g *Group) decide(verdict error) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.verdict != nil {
		return false
	}
	g.verdict = verdict
	return true
}

// end stops the group without a word to the others, and reports whether it was sound until then.
func (g *Group) end(cause error) bool {
	first := g.decide(cause)
	if first {
		close(g.done)
	}
	return first
}

// fail returns the group's verdict, which is this one unless there was another before.
func (g *Group) fail(verdict *MemberError) error {
	if g.decide(verdict) {
		g.dismiss(g.links.seal())
		close(g.done)
	}
	<-g.done
	return g.verdict
}

// dismiss closes links, after telling them of the failure if there is one.
func (g *Group) dismiss(links map[int]*ucp.Endpoint) {
	g.mu.Lock()
	verdict, failed := g.verdict.(*MemberError) //nolint:errorlint // it is stored bare
	g.mu.Unlock()
	if failed {
		var sends []ucp.Request
		b := verdictBytes(verdict)
		for rank, e := range links {
			if rank < g.Size() {
				sends = append(sends, e.StartSendAM(idVerdict, g.cards[rank].secret[:], b))
			}
		}
		ctx, cancel := grace.Within(context.Background(), tellWithin)
		defer cancel()
		for _, send := range sends {
			_, _ = send.Wait(ctx) // one that misses it hears from another, or sees the link close
		}
	}
	for _, e := range links {
		drop(e)
	}
}

// hear takes a neighbour's verdict.
func (g *Group) hear(b []byte) {
	if rank, f, err := parseVerdict(b); err == nil && g.awaitForm() && rank < g.Size() {
		_ = g.fail(&MemberError{rank, g.host(rank), f})
	}
}

// watch fails the group if a neighbour is lost. One that leaves matters only to a call that needs it.
func (g *Group) watch(rank int, e *ucp.Endpoint) {
	<-e.Done()
	switch err := e.Err(); {
	case !g.awaitForm() || rank >= g.Size():
	case errors.Is(err, ucp.ErrPeerLost):
		_ = g.blame(context.Background(), rank, err)
	case errors.Is(err, ucp.ErrPeerClosed) && rank == 0:
		g.keepRing()
	}
}

// keepRing keeps a link to the next member that is still there.
func (g *Group) keepRing() {
	// As a rule all are leaving, and a link would be wasted.
	for k := 1; k < g.Size() && sleep(g.open, lostGrace) && !closed(g.done); k++ {
		for ; k < g.Size() && !closed(g.done); k++ {
			if e, err := g.links.to(g.open, (g.rank+k)%g.Size()); err == nil && e.Err() == nil {
				<-e.Done()
				break
			}
		}
	}
}

func (g *Group) own(cause error) *MemberError { return &MemberError{g.rank, g.host(g.rank), cause} }

func (g *Group) giveUp(cause error) error { return g.fail(g.own(fmt.Errorf("gave up: %w", cause))) }

// blame fails the group for what has gone wrong in dealing with a peer, and returns the verdict.
func (g *Group) blame(ctx context.Context, peer int, err error) error {
	if op, ok := errors.AsType[*ucp.OpError](err); ok {
		err = op.Err
	}
	f, pause := &fault{ucp.ErrPeerLost, "is lost: " + err.Error()}, lostGrace
	switch {
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return g.fail(g.own(fmt.Errorf("gave up waiting for rank %d: %w", peer, ctx.Err())))
	case errors.Is(err, net.ErrClosed): // by a verdict, or with the worker
		g.end(net.ErrClosed)
		<-g.done
		return g.verdict
	case errors.Is(err, io.EOF), errors.Is(err, ucp.ErrPeerClosed), errors.Is(err, ucp.ErrRejected):
		f, pause = &fault{ucp.ErrPeerClosed, "has left the group"}, closedGrace
	case errors.Is(err, ucp.ErrAborted):
		f, pause = &fault{ucp.ErrAborted, "gave up"}, closedGrace
	}
	ctx, cancel := grace.Within(ctx, pause)
	defer cancel()
	select {
	case <-g.done:
	case <-ctx.Done():
	}
	return g.fail(&MemberError{peer, g.host(peer), f})
}

// ended makes a Wait cancel its request.
var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()
