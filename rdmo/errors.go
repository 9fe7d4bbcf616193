package rdmo

import (
	"errors"
	"fmt"

	"github.com/weft/weft/internal/wire"
	"github.com/weft/weft/ucp"
)

// An operation that gives one of these has changed nothing. So has one that gives [ucp.ErrAccess]
// for an unknown region, bounds or alignment. Use errors.Is.
var (
	ErrFull   = errors.New("the log is full")
	ErrFenced = errors.New("an operation before the fence has failed")
)

// FlushError reports the posted operations that have failed at the target.
type FlushError struct {
	Failed int64 // how many
	First  int64 // the number of calls of PostAppend and PostScatter that came before the first
	Err    error // why that one failed
}

func (e *FlushError) Error() string {
	if e.Failed <= 1 {
		return fmt.Sprintf("posted operation %d failed: %v", e.First, e.Err)
	}
	return fmt.Sprintf("posted operation %d failed, as did %d more: %v", e.First, e.Failed-1, e.Err)
}

func (e *FlushError) Unwrap() error { return e.Err }

// add counts later failures.
func (e *FlushError) add(later FlushError) {
	if e.Failed == 0 {
		*e = later
	} else {
		e.Failed += later.Failed
	}
}

// status is an error's kind on the wire.
type status uint8

const (
	statusDone status = iota
	statusOther
	statusFull
	statusFenced
	statusAccess
)

var kinds = [...]error{statusFull: ErrFull, statusFenced: ErrFenced, statusAccess: ucp.ErrAccess}

func statusOf(err error) status {
	if err == nil {
		return statusDone
	}
	for s, kind := range kinds {
		if kind != nil && errors.Is(err, kind) {
			return status(s)
		}
	}
	return statusOther
}

// targetError is what the target has said.
type targetError struct {
	kind error // nil if it has none that this build knows
	text string
}

func (e *targetError) Error() string { return e.text }
func (e *targetError) Unwrap() error { return e.kind }

func (s status) err(text []byte) error {
	if s == statusDone {
		return nil
	}
	e := &targetError{text: wire.ParseText(text[:min(len(text), maxText)])}
	if int(s) < len(kinds) {
		e.kind = kinds[s]
	}
	return e
}

func wrap(op string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("rdmo: %s: %w", op, err)
}
