package ucp

import (
	"crypto/tls"
	"encoding/hex"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/progress"
	"github.com/weft/weft/internal/ticket"
	"github.com/weft/weft/internal/wire"
	"github.com/weft/weft/uct"
)

// Endpoint is a connection to one peer, the same at both ends.
type Endpoint struct {
	engine *progress.Engine // the worker's
	worker *Worker
	lane   *lane // the first
	err    error // why it ended; nil before

	unlocked atomic.Bool // accesses under a lease may go without the lock

	tagged, active, notices channel
	sender
	receiver
	flusher
	closer
	vitals
	stall

	inWorker  list.Link[Endpoint]
	inBacklog list.Link[Endpoint]

	// These never change.
	peer        Peer
	connectedAt time.Duration
	lanes       []*lane
	payload     []byte
	peerMaxAM   int64
	maxShortAM  int // header and data that go in the envelope
	protocols   protocols
	skipped     []Skipped
	done        chan struct{}
}

// Peer describes the other end of an endpoint.
type Peer struct {
	ID string // of the peer's worker, whose scopes share it; differs after a restart
	// Addr and LocalAddr are the socket addresses at which the workers met. If they
	// met without any, they name the workers.
	Addr, LocalAddr net.Addr
	TLS             *tls.ConnectionState // nil without TLS
}

// Worker returns the worker, or the scope, that e belongs to.
func (e *Endpoint) Worker() *Worker { return e.worker }

// Peer describes the other end.
func (e *Endpoint) Peer() Peer { return e.peer }

// String names the peer. Printing e gives away no secret.
func (e *Endpoint) String() string { return fmt.Sprint("endpoint to ", e.peer.Addr) }

// workerAddr stands in for a socket address.
type workerAddr ticket.Token

func (workerAddr) Network() string  { return "weft" }
func (a workerAddr) String() string { return hex.EncodeToString(a[:]) }

// describe returns a peer that was first met on such a connection.
func (w *Worker) describe(id ticket.Token, met uct.EndpointAttr) Peer {
	p := Peer{ID: workerAddr(id).String(), Addr: met.RemoteAddr, LocalAddr: met.LocalAddr, TLS: met.TLS}
	if p.Addr == nil || p.LocalAddr == nil {
		p.Addr, p.LocalAddr = workerAddr(id), workerAddr(w.id)
	}
	return p
}

// newEndpoint ends the lanes' handshakes. met describes the connection on which the workers
// first met. The endpoint's messages stay its own until join.
func (w *Worker) newEndpoint(lanes []*lane, peer wire.GreetingFields, met uct.EndpointAttr, skipped []Skipped) *Endpoint {
	e := &Endpoint{
		engine: &w.engine, worker: w, lane: lanes[0], lanes: lanes,
		tagged:  newChannel(wire.IDCredit, peer.Window, w.cfg.window),
		active:  newChannel(wire.IDActiveCredit, peer.Window, w.cfg.window),
		notices: newChannel(wire.IDNoticeCredit, wire.NoticeWindow, wire.NoticeWindow),
		peer:    w.describe(peer.Worker, met), peerMaxAM: peer.MaxAM, skipped: skipped, done: make(chan struct{}), connectedAt: w.now(),
	}
	for k, l := range lanes {
		l.handshake, l.endpoint, l.index, l.heard, l.rail = nil, e, k, true, newRail(l.resource, l.attr().Bandwidth)
	}
	e.chooseProtocols(peer.Window)
	e.maxShortAM = int(min(int64(e.protocols.active.maxShort()), peer.MaxAM))
	if e.maxQuick, e.maxQuickAM = e.protocols.maxShort, e.maxShortAM; e.lane.ops.BeginBatch != nil {
		e.maxQuick, e.maxQuickAM = -1, -1
	} else if e.lane.ops.ZcopyPays != nil {
		e.maxQuick, e.maxQuickAM = min(e.maxQuick, minLent-1), min(e.maxQuickAM, minLent-1)
	}
	w.endpoints.PushBack(&e.inWorker, e)
	e.startVitals(peer.Timeout)
	for h := range w.lineage {
		h.connected++
	}
	e.countFallbacks()
	e.logConnected()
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
