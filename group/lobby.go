package group

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/weft/weft/internal/grace"
	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/ucp"
)

// reportEvery spaces a lobby's reports of who is missing.
const reportEvery = 50 * time.Millisecond

// lobby is where the members of a group to be wait for each other, at the one that will be its rank 0.
type lobby struct {
	changed chan struct{}

	mu       sync.Mutex
	size     int // that joiners must expect; zero if the secret vouches for them
	closed   bool
	guests   map[int]guest
	watchers map[int]*ucp.Endpoint
	gone     map[int]bool // not to be waited for
}

type guest struct {
	card     card
	endpoint *ucp.Endpoint
}

func (g guest) present() bool { return g.endpoint != nil && g.endpoint.Err() == nil }

func newLobby(size int) *lobby {
	return &lobby{
		size: size, changed: make(chan struct{}, 1),
		guests: map[int]guest{}, watchers: map[int]*ucp.Endpoint{}, gone: map[int]bool{},
	}
}

func (l *lobby) vet(hello greeting) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.refusal(hello)
}

func (l *lobby) refusal(hello greeting) error {
	switch {
	case l.size != 0 && hello.size != l.size:
		return fmt.Errorf("the group's size is %d at rank 0, and %d at rank %d", l.size, hello.size, hello.rank)
	case l.closed:
		return errFormed
	case hello.role == roleWatch && l.gone[hello.rank]:
		return errors.New("it has gone on without that member")
	case hello.role == roleJoin && (hello.rank == 0 || l.guests[hello.rank].present()):
		return fmt.Errorf("another process has joined as rank %d", hello.rank)
	}
	return nil
}

// take lets a member that has been restarted replace its dead self.
func (l *lobby) take(hello greeting, e *ucp.Endpoint) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch err := l.refusal(hello); {
	case err != nil: // since it was vetted
		label.Group.Go(func() { turnAway(e, err) })
		return
	case hello.role == roleWatch:
		e, l.watchers[hello.rank] = l.watchers[hello.rank], e
	default:
		e, l.guests[hello.rank] = l.guests[hello.rank].endpoint, guest{hello.card, e}
		l.signal()
	}
	if e != nil {
		drop(e)
	}
}

func turnAway(e *ucp.Endpoint, reason error) {
	ctx, cancel := grace.Within(context.Background(), tellWithin)
	defer cancel()
	_ = e.Send(ctx, tagLobby, refusalBytes(reason)) // or else it sees only the close
	drop(e)
}

// excuse stops this member from waiting for rank, and rank from waiting for this member.
func (l *lobby) excuse(rank int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.gone[rank] = true; l.watchers[rank] != nil {
		drop(l.watchers[rank])
	}
	l.signal()
}

func (l *lobby) signal() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

func (l *lobby) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	for _, g := range l.guests {
		drop(g.endpoint)
	}
	for _, e := range l.watchers {
		drop(e)
	}
	clear(l.guests)
	clear(l.watchers)
	l.signal()
}

// gather waits for the ranks above own and below size, and hands over those that have come, in order.
// Meanwhile it tells them who is missing, so that whichever gives up first can name the same.
func (l *lobby) gather(ctx context.Context, own, size int, hosts func(rank int) string) ([]guest, error) {
	tick := time.NewTicker(reportEvery)
	defer tick.Stop()
	told, last := map[*ucp.Endpoint]bool{}, absence{}
	for due := false; ; {
		guests, missing, err := l.muster(own, size)
		if err != nil || missing.count == 0 {
			return guests, err
		}
		if missing.count != last.count || !slices.Equal(missing.first, last.first) {
			clear(told)
		}
		if last = missing; due {
			report := missing.bytes()
			for _, g := range guests {
				if !told[g.endpoint] {
					g.endpoint.StartSend(tagLobby, report)
					told[g.endpoint] = true
				}
			}
			if ctx.Err() != nil {
				flush(guests)
				return nil, missing.err(hosts, ctx.Err())
			}
		}
		select {
		case <-l.changed:
			due = false
		case <-tick.C:
			due = true
		case <-ctx.Done():
			due = true
		}
	}
}

// flush gives a last report a moment to arrive.
func flush(guests []guest) {
	ctx, cancel := grace.Within(context.Background(), tellWithin)
	defer cancel()
	for _, g := range guests {
		_ = g.endpoint.Flush(ctx) // or else it has the report before
	}
}

// muster closes the lobby if nobody is missing, and the guests are then the caller's.
func (l *lobby) muster(own, size int) (guests []guest, missing absence, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, missing, net.ErrClosed
	}
	var ranks []int
	for rank := own + 1; rank < size; rank++ {
		if g := l.guests[rank]; l.gone[rank] {
			continue
		} else if g.present() {
			guests, ranks = append(guests, g), append(ranks, rank)
		} else if missing.count++; missing.count <= maxNamed {
			missing.first = append(missing.first, rank)
		}
	}
	if l.closed = missing.count == 0; l.closed {
		for _, rank := range ranks {
			delete(l.guests, rank)
		}
	}
	return guests, missing, nil
}
