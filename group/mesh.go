package group

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/ucp"
)

// A peer that is known to be dialing is checked on at this interval, for longer than a handshake lasts.
const arrivalCheck, arrivalChecks = 500 * time.Millisecond, 40

// mesh holds one connection to each rank, made when either end first wants it.
type mesh struct {
	group *Group
	role  role
	scope *ucp.Worker

	mu     sync.Mutex
	links  map[int]*link
	sealed bool
}

type link struct {
	ready    chan struct{} // closed once endpoint or err is set
	endpoint *ucp.Endpoint
	err      error
	dialing  bool // this end is
	expected bool // the other end's dial has been let through
}

// to returns the connection to rank. If ctx ends, the dial goes on.
func (m *mesh) to(ctx context.Context, rank int) (*ucp.Endpoint, error) {
	m.mu.Lock()
	l := m.links[rank]
	switch {
	case m.sealed:
		m.mu.Unlock()
		return nil, net.ErrClosed
	case l == nil:
		l = m.add(rank)
		l.dialing = true
		label.Group.Go(func() { m.dial(rank, l) })
	case l.endpoint != nil:
		defer m.mu.Unlock()
		return l.endpoint, nil
	}
	m.mu.Unlock()
	select {
	case <-l.ready:
		return l.endpoint, l.err
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-m.group.Done():
		return nil, net.ErrClosed
	}
}

func (m *mesh) add(rank int) *link {
	l := &link{ready: make(chan struct{})}
	m.links[rank] = l
	return l
}

func (m *mesh) dial(rank int, l *link) {
	g := m.group
	to := g.cards[rank]
	hello := greeting{role: m.role, secret: to.secret, rank: g.rank, size: g.Size()}
	e, err := dial(g.open, m.scope, to, hello)
	if err == nil {
		m.install(rank, e)
		return
	}
	m.mu.Lock()
	l.dialing = false
	coming := l.expected || refusedFor(err, errCrossed)
	m.mu.Unlock()
	if coming {
		m.await(rank, l)
	} else {
		m.abandon(rank, l, err)
	}
}

// await bounds the wait for the other end's dial.
func (m *mesh) await(rank int, l *link) {
	g := m.group
	var err error
	for k := 0; k < arrivalChecks && err == nil; k++ {
		select {
		case <-l.ready:
			return
		case <-g.open.Done():
			return
		case <-time.After(arrivalCheck):
		}
		if closed(g.formed) && rank < g.Size() {
			err = knock(g.open, m.scope, g.cards[rank])
		}
	}
	m.abandon(rank, l, fmt.Errorf("its dial did not finish: %w", cmp.Or(err, ucp.ErrUnreachable)))
}

// abandon fails those who wait for l. The next to ask dials again.
func (m *mesh) abandon(rank int, l *link, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l.endpoint == nil && l.err == nil {
		l.err = err
		close(l.ready)
		delete(m.links, rank)
	}
}

// expect decides on a dial from rank.
func (m *mesh) expect(rank int) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	// The group's own rank is known by the time that it dials.
	switch l := m.links[rank]; {
	case l == nil:
		l = m.add(rank)
		l.expected = true
		label.Group.Go(func() { m.await(rank, l) })
	case l.endpoint != nil || l.dialing && m.group.rank < rank:
		return errCrossed
	default:
		l.expected = true
	}
	return nil
}

// take gets a connection that the door or the lobby has let in.
func (m *mesh) take(rank int, e *ucp.Endpoint) {
	if m.role == roleEndpoint && m.group.isOwn(rank) {
		return // the far end of this member's dial to itself, which stays with the scope
	}
	m.install(rank, e)
}

func (m *mesh) install(rank int, e *ucp.Endpoint) {
	m.mu.Lock()
	l := m.links[rank]
	if l == nil {
		l = m.add(rank)
	}
	wanted := !m.sealed && l.endpoint == nil
	if wanted {
		l.endpoint = e
		close(l.ready)
	}
	m.mu.Unlock()
	switch {
	case m.role != roleLink:
		if !wanted {
			drop(e)
		}
	case wanted:
		label.Group.Go(func() { m.group.watch(rank, e) })
	default:
		label.Group.Go(func() { m.group.dismiss(map[int]*ucp.Endpoint{rank: e}) })
	}
}

// seal hands the connections over, once. Later ones are dismissed.
func (m *mesh) seal() map[int]*ucp.Endpoint {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := map[int]*ucp.Endpoint{}
	for rank, l := range m.links {
		if l.endpoint != nil && !m.sealed {
			all[rank] = l.endpoint
		}
	}
	m.sealed = true
	return all
}
