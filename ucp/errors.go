package ucp

import (
	"errors"
	"fmt"
	"io"

	"github.com/weft/weft/uct"
)

// Errors, a context's too, come wrapped in an [*OpError]: use errors.Is, which also
// finds the errno of an underlying cause. A local Close gives net.ErrClosed. After
// the peer's Close, Err and other operations give ErrPeerClosed; receives, pending
// ones too, get what had arrived and then a bare io.EOF, but only if every send of
// the peer's that had completed did arrive; otherwise ErrPeerLost.
var (
	ErrUnreachable = errors.New("no transport reaches the peer") // also: nobody listens
	ErrRejected    = errors.New("connection rejected")
	ErrPeerClosed  = errors.New("peer closed the endpoint")
	ErrPeerLost    = errors.New("peer lost") // died, fell silent or broke the protocol
	ErrAborted     = errors.New("transfer aborted by the peer")
	ErrTruncated   = uct.ErrTruncated // the message is longer than the buffer
	ErrTooLarge    = errors.New("message over the peer's limit")
	ErrAccess      = uct.ErrAccess // bounds, rights, alignment, bad or revoked key
)

var (
	errWaited   = errors.New("the request's result was taken by an earlier Wait")
	errConsumed = errors.New("the message was received or discarded before")

	// errCutOff fails a receive that had matched when its sender closed.
	errCutOff = fmt.Errorf("%w: %w", ErrAborted, ErrPeerClosed)
)

// OpError says which operation failed, and on which endpoint.
type OpError struct {
	Op       string
	Endpoint *Endpoint // nil if there is none
	Err      error
}

func (e *OpError) Error() string {
	if e.Endpoint == nil || e.Endpoint.peer.Addr == nil {
		return fmt.Sprintf("ucp: %s: %v", e.Op, e.Err)
	}
	return fmt.Sprintf("ucp: %s (peer %v): %v", e.Op, e.Endpoint.peer.Addr, e.Err)
}

func (e *OpError) Unwrap() error { return e.Err }

// opError wraps err, unless it is nil or the end of an endpoint's messages.
func opError(op string, e *Endpoint, err error) error {
	if err == nil || err == io.EOF {
		return err
	}
	return &OpError{Op: op, Endpoint: e, Err: err}
}
