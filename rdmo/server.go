package rdmo

import (
	"context"
	"errors"
	"sync"

	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/ucp"
)

// server is a listener in a scope of its own, and the sessions of its endpoints.
type server struct {
	scope    *ucp.Worker
	listener *ucp.Listener
	// begin gives a new session its rights, or refuses it. It must not block.
	begin func(*session) bool

	mu       sync.RWMutex
	sessions map[*ucp.Endpoint]*session
	closed   bool
	running  sync.WaitGroup
}

// listen starts s, whose begin is set. check decides on a dial's payload.
func (s *server) listen(w *ucp.Worker, addr string, check func(greeting []byte) error) (err error) {
	s.scope, s.sessions = w.Scope(), make(map[*ucp.Endpoint]*session)
	s.scope.Handle(idWhole, func(m *ucp.ActiveMessage) {
		if c := s.sessionOf(m.From); c != nil {
			c.onWhole(m.Data)
		}
	})
	s.scope.HandleHeader(idAnnounced, func(header []byte, body *ucp.Message) {
		defer body.Discard()
		if c := s.sessionOf(body.Info().From); c != nil {
			c.onAnnounced(header, body)
		}
	})
	s.listener, err = s.scope.ListenWith(ucp.ListenOptions{Addr: addr, Authorize: func(_ context.Context, _ ucp.Peer, payload []byte) error {
		return check(payload)
	}})
	if err != nil {
		return errors.Join(err, s.scope.Close())
	}
	s.running.Go(func() {
		label.RDMO.Take()
		for {
			e, err := s.listener.Accept(context.Background())
			if err != nil { // it has closed
				return
			}
			s.sessionOf(e)
		}
	})
	return nil
}

// sessionOf returns nil for an endpoint that has ended. A handler may come here before Accept's
// caller does.
func (s *server) sessionOf(e *ucp.Endpoint) *session {
	s.mu.RLock()
	c := s.sessions[e]
	s.mu.RUnlock()
	if c != nil {
		return c
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c = s.sessions[e]; c != nil {
		return c
	}
	if c = newSession(e); s.closed || e.Err() != nil || !s.begin(c) {
		c.close()
		return nil
	}
	s.sessions[e] = c
	s.running.Go(func() {
		label.RDMO.Take()
		<-e.Done()
		c.close()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.sessions, e)
	})
	return c
}

func (s *server) count() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.sessions)
}

func (s *server) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	_ = s.scope.Close() // a reply that it abandons shows at its initiator
	s.running.Wait()
}
