package group

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"

	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/ucp"
)

// door is a member's one listener. It outlives a group that is reformed, and so keeps its port.
type door struct {
	scope         *ucp.Worker
	host, address string
	stopped       chan struct{}

	mu    sync.Mutex
	rooms map[secret]room
	users int
}

// room is what a secret opens: the job's lobby alone, or a group and the lobby of its successor.
type room struct {
	lobby *lobby
	group *Group
}

// openDoor binds listen. Others are to dial address or, if that is empty, a ticket.
func openDoor(w *ucp.Worker, listen, address string, rooms map[secret]room) (*door, error) {
	d := &door{scope: w.Scope(), host: address, address: address, rooms: rooms, stopped: make(chan struct{})}
	d.scope.Handle(idVerdict, d.onVerdict)
	l, err := d.scope.ListenWith(ucp.ListenOptions{Addr: listen, Authorize: d.vet, Scope: d.scopeOf})
	if err != nil {
		return nil, errors.Join(err, d.scope.Close())
	}
	if address == "" {
		d.host, _ = os.Hostname() // it only adorns messages
		d.address = l.Ticket()
	}
	label.Group.Go(func() { d.serve(l) })
	return d, nil
}

func (d *door) room(s secret) (room, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	r, ok := d.rooms[s]
	return r, ok
}

func (d *door) add(g *Group) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.rooms[g.secret] = room{g.successor, g}
	d.users++
}

func (d *door) remove(g *Group) {
	d.mu.Lock()
	delete(d.rooms, g.secret)
	d.mu.Unlock()
	d.release()
}

func (d *door) hold() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.users++
}

// release closes the door after its last user.
func (d *door) release() {
	d.mu.Lock()
	d.users--
	last := d.users == 0
	d.mu.Unlock()
	if last {
		_ = d.scope.Close() // the group has reported what it could not deliver
		<-d.stopped
	}
}

// find returns a dialer's greeting, and its lobby or its mesh.
func (d *door) find(payload []byte) (greeting, *lobby, *mesh, error) {
	hello, err := parseGreeting(payload)
	if err != nil {
		return hello, nil, nil, err
	}
	switch r, ok := d.room(hello.secret); {
	case ok && hello.role <= roleWatch:
		return hello, r.lobby, nil, nil
	case !ok || r.group == nil:
		return hello, nil, nil, errors.New("this address belongs to another job, or to another group of it")
	case hello.role == roleLink:
		return hello, nil, &r.group.links, nil
	default:
		return hello, nil, &r.group.endpoints, nil
	}
}

func (d *door) vet(_ context.Context, _ ucp.Peer, payload []byte) error {
	hello, l, m, err := d.find(payload)
	switch {
	case l != nil:
		err = l.vet(hello)
	case m != nil:
		err = m.expect(hello.rank)
	}
	if err != nil {
		return fmt.Errorf("%s%w", refusalMark, err)
	}
	return nil
}

func (d *door) scopeOf(payload []byte) *ucp.Worker {
	if _, _, m, _ := d.find(payload); m != nil {
		return m.scope
	}
	return nil
}

func (d *door) serve(listener *ucp.Listener) {
	defer close(d.stopped)
	for {
		e, err := listener.Accept(context.Background())
		if err != nil {
			d.abandon(err)
			return
		}
		switch hello, l, m, err := d.find(e.Payload()); {
		case err != nil:
			drop(e)
		case l != nil:
			l.take(hello, e)
		default:
			m.take(hello.rank, e)
		}
	}
}

// abandon ends whatever waits for a dialer, once the worker has closed under it.
func (d *door) abandon(cause error) {
	d.mu.Lock()
	rooms := maps.Clone(d.rooms)
	d.mu.Unlock()
	for _, r := range rooms {
		if r.lobby.close(); r.group != nil {
			r.group.end(cause)
		}
	}
}

func (d *door) onVerdict(m *ucp.ActiveMessage) {
	if len(m.Header) != len(secret{}) {
		return
	}
	if r, _ := d.room(secret(m.Header)); r.group != nil {
		r.group.hear(m.Data)
	}
}

// drop closes an endpoint that has nothing left to deliver, or nobody to deliver it to.
func drop(e *ucp.Endpoint) { _ = e.Close() }
