// Package am is the active-message vocabulary that uct and ucp share: handler
// ids, the handler table, and buffers for messages that outlive their handler.
package am

import (
	"errors"
	"fmt"
)

// ID names a handler.
type ID uint16

// ErrNoHandler reports a message whose id has no handler.
var ErrNoHandler = errors.New("no handler for active message")

// Handler gets one message and the endpoint that it came from. data is valid
// until the handler returns; [Pool.Keep] extends that.
type Handler[Endpoint any] func(from Endpoint, header uint64, data []byte) error

// Table maps ids to handlers. The zero Table is empty. Dispatch may be called
// concurrently, but not with Set.
type Table[Endpoint any] struct {
	handlers []Handler[Endpoint]
}

// Set makes h the handler of id; nil removes it.
func (t *Table[Endpoint]) Set(id ID, h Handler[Endpoint]) {
	if missing := int(id) + 1 - len(t.handlers); missing > 0 {
		t.handlers = append(t.handlers, make([]Handler[Endpoint], missing)...)
	}
	t.handlers[id] = h
}

// Dispatch runs id's handler and returns its error, or one that matches
// [ErrNoHandler].
func (t *Table[Endpoint]) Dispatch(from Endpoint, id ID, header uint64, data []byte) error {
	if int(id) >= len(t.handlers) || t.handlers[id] == nil {
		return fmt.Errorf("%w %d", ErrNoHandler, id)
	}
	return t.handlers[id](from, header, data)
}
