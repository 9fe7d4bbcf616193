package uctperf

import (
	"context"
	"fmt"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/internal/perf/verify"
	"github.com/weft/weft/uct"
)

// Besides data, the sides exchange notes, which are short active messages. The server answers
// each of the client's before the next is sent:
//
//	idOrder  the size, the pattern and the client's key    idReady    the server's key
//	idRound  how many accesses there have been            idReceipt
//	idEnd    how many iterations there have been          idReceipt
const (
	idData am.ID = iota + 1
	idOrder
	idReady
	idRound
	idEnd
	idReceipt
)

// HeaderSize is how much of an active message's size is its header, as in ucx_perftest.
const HeaderSize = 8

// note has zeros in the fields that its kind has no use for.
type note struct {
	id      am.ID  // zero for none
	number  uint64 // the message's header
	pattern perf.Pattern
	key     uct.Key
}

func (s *Side) receive(id am.ID, header uint64, data []byte) (more bool) {
	if id == idData {
		if s.manner.Verify {
			s.checkMessage(header, data)
		}
		s.arrived++
		return !s.shape.Answered
	}
	if s.note.id != 0 || id == 0 || len(data) != 1+len(uct.Key{}) {
		s.fail(fmt.Errorf("a stray message with id %d: %w", id, uct.ErrProtocol))
		return false
	}
	s.note = note{id: id, number: header, pattern: perf.Pattern(data[0]), key: uct.Key(data[1:])}
	return false
}

func (s *Side) checkMessage(header uint64, data []byte) {
	message, payload := s.incoming(s.arrived), s.audit.Run
	payload.Size -= HeaderSize
	if err := verify.Number("a message's header", header, uint64(message)); err != nil {
		s.fail(err)
	} else if err := payload.Check(data, message); err != nil {
		s.fail(err)
	}
}

// outgoing returns the number of the payload that this side sends in an iteration.
func (s *Side) outgoing(lap int) int {
	if s.isClient {
		return perf.Question(lap)
	}
	return perf.Answer(lap)
}

// incoming returns that of the payload that it receives.
func (s *Side) incoming(lap int) int {
	if s.isClient {
		return perf.Answer(lap)
	}
	return perf.Question(lap)
}

func (s *Side) tell(ctx context.Context, n note) error {
	s.noteBytes = append(append(s.noteBytes[:0], byte(n.pattern)), n.key[:]...)
	return s.do(ctx, func(*slot) error { return s.ep.AMShort(n.id, n.number, s.noteBytes) })
}

// hear waits for a note.
func (s *Side) hear(ctx context.Context) (note, error) {
	for s.note.id == 0 {
		if err := s.progress(ctx); err != nil {
			return note{}, err
		}
	}
	n := s.note
	s.note = note{}
	return n, s.failure
}

// ask sends a note, and waits for the answer.
func (s *Side) ask(ctx context.Context, n note, answer am.ID) (note, error) {
	if err := s.tell(ctx, n); err != nil {
		return note{}, err
	}
	n, err := s.hear(ctx)
	if err == nil && n.id != answer {
		err = n.stray()
	}
	return n, err
}

func (n note) stray() error { return fmt.Errorf("note %d is out of turn: %w", n.id, uct.ErrProtocol) }
