package ucp

import (
	"encoding/hex"
	"fmt"
	"net"

	"go.uber.org/zap"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/credit"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/ticket"
	"github.com/weft/weft/internal/wire"
	"github.com/weft/weft/uct"
)

// Endpoint is a connection to one peer, the same at both ends.
type Endpoint struct {
	worker *Worker
	lane   *lane
	err    error // why it ended; nil before
	heard  bool  // a message came since the last pulse

	sender
	receiver
	flusher
	closer
	vitals

	inWorker  list.Link[Endpoint]
	inBacklog list.Link[Endpoint]

	// These never change.
	peer      Peer
	protocols protocols
	skipped   []Skipped
	done      chan struct{}
}

// Peer describes the other end of an endpoint.
type Peer struct {
	ID string // of the peer's worker; differs after a restart
	// Addr and LocalAddr are the socket addresses at which the workers met. If they
	// met without any, they name the workers.
	Addr, LocalAddr net.Addr
}

// Peer describes the other end.
func (e *Endpoint) Peer() Peer { return e.peer }

// workerAddr stands in for a socket address.
type workerAddr ticket.Token

func (workerAddr) Network() string  { return "weft" }
func (a workerAddr) String() string { return hex.EncodeToString(a[:]) }

// newEndpoint ends l's handshake. met describes the connection on which the workers
// first met. The endpoint's messages stay its own until join.
func (w *Worker) newEndpoint(l *lane, peer wire.GreetingFields, met uct.EndpointAttr, skipped []Skipped) *Endpoint {
	e := &Endpoint{
		worker:    w,
		lane:      l,
		heard:     true,
		peer:      Peer{ID: workerAddr(peer.Worker).String(), Addr: met.RemoteAddr, LocalAddr: met.LocalAddr},
		protocols: chooseProtocols(l, peer.Window),
		skipped:   skipped,
		done:      make(chan struct{}),
	}
	if met.RemoteAddr == nil || met.LocalAddr == nil {
		e.peer.Addr, e.peer.LocalAddr = workerAddr(peer.Worker), workerAddr(w.id)
	}
	e.credit, e.window = peer.Window, peer.Window
	if e.maxQuick = e.protocols.maxShort; l.ops.BeginBatch != nil {
		e.maxQuick = -1
	}
	e.account = credit.NewAccount(w.cfg.window)
	l.handshake, l.endpoint = nil, e
	w.endpoints.PushBack(&e.inWorker, e)
	e.startVitals(peer.Timeout)
	w.cfg.log.Debug("endpoint connected", zap.Stringer("peer", e.peer.Addr), zap.String("transport", l.resource.name))
	return e
}

// refusal returns why a new operation cannot start, the peer's end apart.
func (e *Endpoint) refusal() error {
	if e.closed || e.draining > 0 {
		return net.ErrClosed
	}
	return nil
}

// sendRefusal returns why a new send or flush cannot start.
func (e *Endpoint) sendRefusal() error {
	if err := e.refusal(); err != nil {
		return err
	}
	return e.err
}

// handlers serve an endpoint that has not ended.
var handlers am.Table[*Endpoint]

func init() {
	handlers.Set(wire.IDEager, (*Endpoint).onEager)
	handlers.Set(wire.IDStream, (*Endpoint).onStream)
	handlers.Set(wire.IDOffer, (*Endpoint).onOffer)
	handlers.Set(wire.IDPiece, (*Endpoint).onPiece)
	handlers.Set(wire.IDAbort, (*Endpoint).onAbort)
	handlers.Set(wire.IDPull, (*Endpoint).onPull)
	handlers.Set(wire.IDStop, (*Endpoint).onStop)
	handlers.Set(wire.IDCredit, (*Endpoint).onCredit)
	handlers.Set(wire.IDFlush, (*Endpoint).onFlush)
	handlers.Set(wire.IDFlushAck, (*Endpoint).onFlushAck)
	handlers.Set(wire.IDPing, func(*Endpoint, uint64, []byte) error { return nil })
}

// dispatch handles a message. An error means that the peer broke the protocol.
func (e *Endpoint) dispatch(id am.ID, header uint64, data []byte) error {
	switch {
	case id == wire.IDClose:
		return e.onClose(header)
	case id == wire.IDCloseAck:
		return e.onCloseAck()
	case e.peerClosed:
		return fmt.Errorf("message %d came after the peer's close", id)
	case e.err != nil:
		return nil // it crossed our close
	}
	return handlers.Dispatch(e, id, header, data)
}
