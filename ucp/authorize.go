package ucp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/internal/wire"
)

// MaxPayload is the most bytes in [DialOptions.Payload]: 8 KiB.
const MaxPayload = wire.MaxPayload

// DialOptions adds to a dial.
type DialOptions struct {
	// Payload goes to the listener's Authorize and to [Endpoint.Payload], once the listener has
	// shown that it is the one meant. Only TLS encrypts it.
	Payload []byte
}

// ListenOptions says how to listen.
type ListenOptions struct {
	// Addr is a host:port, as for Listen. If it is empty, peers come by ticket alone.
	Addr string

	// Authorize, unless it is nil, decides on each peer before its Dial returns. An error gives
	// the dialer ErrRejected, with the first 256 bytes of the error's text. Each call has a
	// goroutine of its own, and may block; ctx ends with the handshake, within 15 seconds.
	Authorize func(ctx context.Context, peer Peer, payload []byte) error

	// Scope, unless it is nil, picks the scope that an authorized peer's endpoint belongs to, so that
	// one port can serve several. It gives the listening worker, a scope below that, or nil for the
	// former. It runs after Authorize, on the same goroutine.
	Scope func(payload []byte) *Worker
}

// Payload returns what was sent with the dial, at either end.
func (e *Endpoint) Payload() []byte { return slices.Clone(e.payload) }

// authorize asks the listener's hooks, and then ends the handshake one way or the other.
func (a *admission) authorize() {
	w, l := a.lane.worker, a.gate.listener
	if l.deciding >= maxBacklog {
		a.reject(wire.Refused, fmt.Errorf("the listener is deciding on %d other dialers", maxBacklog))
		return
	}
	var ctx context.Context
	ctx, a.stopHook = context.WithCancel(context.Background())
	peer, payload := w.describe(a.peer.Worker, a.met()), slices.Clone(a.payload)
	l.deciding++
	go func() {
		label.Handshake.Take()
		verdict, scope := errors.New("the listener did not decide"), l.worker
		defer func() {
			w.engine.Lock()
			defer w.engine.Unlock()
			switch l.deciding--; {
			case !a.link.Linked() || a.rejected:
			case verdict != nil:
				a.reject(wire.Refused, verdict)
			case !a.admissible():
			case !scope.within(l.worker) || scope.closed:
				a.reject(wire.Refused, errors.New("the listener chose a scope that is closed, or not its own"))
			default:
				a.establish(scope)
			}
		}()
		if l.authorize != nil {
			if err := l.authorize(ctx, peer, slices.Clone(payload)); err != nil {
				verdict = err
				return
			}
		}
		if l.scope != nil {
			scope = cmp.Or(l.scope(payload), scope)
		}
		verdict = nil
	}()
}
