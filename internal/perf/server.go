package perf

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/weft/weft/internal/perf/stopwatch"
	"github.com/weft/weft/ucp"
)

// Serve is the body of a Peer's process, given its standard input and output.
// It listens on loopback, writes the address as one line, and serves one Client.
// It returns nil when that client closes or when lifeline ends. A goroutine
// reads lifeline until then, even after Serve has returned.
func Serve(ctx context.Context, cfg ucp.Config, lifeline io.Reader, announce io.Writer) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, lifeline) // an error ends it as well as EOF does
		cancel()
	}()

	w, err := ucp.NewWorker(cfg)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	ep, err := acceptOne(ctx, w, announce)
	if err == nil {
		err = answerAll(ctx, ep)
	}
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func acceptOne(ctx context.Context, w *ucp.Worker, announce io.Writer) (*ucp.Endpoint, error) {
	l, err := w.Listen("127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer l.Close()
	if _, err := fmt.Fprintln(announce, l.Addr()); err != nil {
		return nil, err
	}
	return l.Accept(ctx)
}

// answerAll carries out any order, in the default Manner.
func answerAll(ctx context.Context, ep *ucp.Endpoint) error {
	s := NewServer(ep, Manner{})
	return errors.Join(s.Answer(ctx, func(Order) error { return nil }), s.side.release())
}

// Server plays the other side for one Client.
type Server struct {
	side *side
}

// NewServer takes over ep's worker.
func NewServer(ep *ucp.Endpoint, m Manner) *Server { return &Server{side: newSide(ep, m)} }

// Close closes the worker. Answer must not be running.
func (s *Server) Close() error { return s.side.close() }

// Answer carries out the Client's orders until it closes the endpoint. admit is asked about
// each before any memory is taken for it, and must refuse those that the Manner does not suit.
func (s *Server) Answer(ctx context.Context, admit func(Order) error) error {
	for {
		o, err := recvControl[Order](ctx, s.side.ep)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = admit(o)
		}
		if err == nil {
			err = s.side.carryOut(ctx, o)
		}
		if err != nil {
			return err
		}
	}
}

func (s *side) carryOut(ctx context.Context, o Order) error {
	if err := s.prepare(ctx, o); err != nil {
		return err
	}
	key, err := s.meetClient(ctx)
	if err != nil {
		return err
	}
	// The client ends the run. The watch is here so that both sides pay for one.
	s.watch.Start(stopwatch.Limit{})
	used, err := usageOf(func() error {
		// Sent from here, so that the client does not time usageOf itself.
		if err := s.ep.Send(ctx, tagControl, key); err != nil {
			return err
		}
		return s.loops.server(s, ctx)
	})
	if err != nil {
		return err
	}
	return sendControl(ctx, s.ep, used)
}

// meetClient is the counterpart of Client.getReady. It returns the key of any memory lent.
func (s *side) meetClient(ctx context.Context) ([]byte, error) {
	if s.shape.Mutual() {
		key, err := recvKey(ctx, s.ep)
		if err == nil {
			err = s.borrow(ctx, key)
		}
		if err != nil {
			return nil, err
		}
	}
	if !s.shape.Remote() {
		return nil, s.openBytes(ctx)
	}
	err := s.lend()
	return s.lent.key, err
}
