package ucp

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/progress"
	"github.com/weft/weft/internal/ticket"
	"github.com/weft/weft/internal/timeline"
	"github.com/weft/weft/uct"
)

// Worker owns transports, endpoints and memory regions. One serves a process;
// one per core scales the message rate. It admits nobody until it listens.
type Worker struct {
	*core
	closed bool

	tags      tagQueues
	lastHeard *Endpoint // by a blocking receive, and so likely to be again
	spares    spares
	handlers  handlerTable
	notices   mailbox[Notice]
	queues    map[*Queue]struct{}
	listeners list.List[Listener]
	history   history

	parent    *Worker // nil unless it is a scope
	scopes    list.List[Worker]
	inParent  list.Link[Worker]
	closeOnce sync.Once
}

// core is what a worker and its scopes share.
type core struct {
	// engine's lock guards all that can change in them, and in their listeners,
	// endpoints, lanes, regions and requests.
	engine progress.Engine
	seq    uint64 // numbers requests and unexpected messages, in the order of their age
	agenda
	crew
	root *Worker
	// simulatedWait, if set, takes the place of the engine's Wait in every blocking call.
	simulatedWait func(context.Context, *progress.Waiter) error

	resources []*resource // the lowest latency first
	oneInUse  bool        // has all the lanes
	skipped   []Skipped   // transports that carry no data for this worker
	memory    uct.Domain
	buffers   am.Pool

	gathered, joined []byte // scratch, for a piece of a vector and for an envelope

	endpoints  list.List[Endpoint] // until both closed and without a lane
	gates      map[ticket.Token]*gate
	admissions list.List[admission] // handshakes with dialers, oldest first
	attempts   list.List[attempt]   // handshakes with listeners
	tunnels    sync.WaitGroup       // their goroutines for TLS
	pulse      pulse

	born     time.Time
	timeline timeline.Timeline // dates seq

	id  ticket.Token
	cfg settings
}

// NewWorker opens the transports that cfg allows. It fails if a setting is
// malformed or no transport is left.
func NewWorker(cfg Config) (*Worker, error) {
	w, err := newWorker(cfg)
	if err != nil {
		return nil, opError("new worker", nil, err)
	}
	w.engine.Start()
	return w, nil
}

// newWorker returns a worker that has no goroutine yet.
func newWorker(cfg Config) (*Worker, error) {
	s, err := cfg.resolve()
	if err != nil {
		return nil, err
	}
	w := &Worker{core: &core{id: ticket.NewToken(), cfg: s, born: time.Now(), gates: make(map[ticket.Token]*gate)}}
	w.root, w.cfg.log = w, s.log.With(zap.Stringer("worker", workerAddr(w.id)))
	if err := w.engine.Init(progress.Source{Poll: w.poll, Arm: w.arm, Settle: w.settle}); err != nil {
		return nil, err
	}
	if err := w.openResources(); err != nil {
		return nil, errors.Join(err, w.closeResources(), w.engine.Close())
	}
	return w, nil
}

// Scope returns a worker with its own tags, handlers, notices, listeners and endpoints, so
// that a library cannot take its host program's messages. It shares w's transports,
// regions and progress, and closes with w. Closing it leaves w and its regions alone.
func (w *Worker) Scope() *Worker {
	w.engine.Lock()
	defer w.engine.Unlock()
	s := &Worker{core: w.core, parent: w, closed: w.closed}
	if s.closed {
		s.notices.close(net.ErrClosed)
	} else {
		w.scopes.PushBack(&s.inParent, s)
	}
	return s
}

// family yields w and all the scopes below it.
func (w *Worker) family(yield func(*Worker) bool) { w.visit(yield) }

func (w *Worker) visit(yield func(*Worker) bool) bool {
	more := yield(w)
	for s := w.scopes.Front(); s != nil && more; s = s.inParent.Next() {
		more = s.visit(yield)
	}
	return more
}

// within reports whether w is in the family of ancestor.
func (w *Worker) within(ancestor *Worker) bool {
	for w != nil && w != ancestor {
		w = w.parent
	}
	return w != nil
}

// allEndpoints returns those of w's family, for loops that change the list.
func (w *Worker) allEndpoints() (all []*Endpoint) {
	for e := w.endpoints.Front(); e != nil; e = e.inWorker.Next() {
		if e.worker.within(w) {
			all = append(all, e)
		}
	}
	return all
}
