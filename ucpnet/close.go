package ucpnet

import (
	"context"
	"net"
	"time"

	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/ucp"
)

const (
	// closeWait is how long Close waits for the peer's worker to confirm.
	closeWait = time.Second
	// linger is how long the rest goes on in the background, for a peer that is slow to read.
	linger = 2 * time.Minute
	// maxDiscard is how much the peer may write meanwhile, before it is reset as by a socket.
	maxDiscard = 4 * maxMessage
)

func (s *stream) CloseWrite() error {
	if s.writes.shut(errBrokenPipe) == net.ErrClosed {
		return s.wrap("close", net.ErrClosed)
	}
	s.end()
	return nil
}

// end follows the shutting of writes, and reports whether anything waits for the peer to read.
func (s *stream) end() (backlog bool) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if !s.ended {
		s.full = s.endpoint.Room().Tagged == 0 // a full transport needs only the peer's worker
		s.ended, s.last = true, s.endpoint.StartSend(tagEnd, nil)
	}
	return s.full && !s.last.Ready()
}

func (s *stream) reset() {
	if s.reads.shut(net.ErrClosed) == nil {
		_ = s.endpoint.Close() // the peer misses tagEnd
		s.release()
	}
}

func (s *stream) Close() error {
	if s.reads.shut(net.ErrClosed) != nil {
		return s.wrap("close", net.ErrClosed)
	}
	_ = s.writes.shut(net.ErrClosed) // CloseWrite may have come first
	backlog, parted := s.end(), make(chan struct{})
	go func() {
		label.UCPNet.Take()
		defer close(parted)
		s.part(backlog)
	}()
	if !backlog {
		timer := time.NewTimer(closeWait)
		defer timer.Stop()
		select {
		case <-parted:
		case <-timer.C:
		}
	}
	return nil
}

// part delivers what was written, and frees the endpoint. As with a socket, nobody is left to
// hear of a failure but the peer, which misses tagEnd.
func (s *stream) part(backlog bool) {
	ctx, cancel := context.WithTimeout(context.Background(), linger)
	defer cancel()
	if backlog {
		go s.discardInput(ctx, cancel) // the peer may be doing the same, and waiting for us to read
		_ = s.endpoint.Flush(ctx)
	}
	_ = s.endpoint.Shutdown(ctx)
	_ = s.endpoint.Close()
	s.release()
}

func (s *stream) discardInput(ctx context.Context, giveUp func()) {
	for total := 0; total <= maxDiscard; {
		m, err := s.endpoint.Probe(ctx, ucp.Any())
		if err != nil {
			return
		}
		total += m.Info().Size
		m.Discard()
	}
	giveUp()
}
