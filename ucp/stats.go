package ucp

import (
	"maps"
	"slices"
	"time"

	"github.com/weft/weft/internal/footprint"
)

// Stats describes a worker together with its scopes. It holds no key or ticket. Unsigned
// fields and StallTime only grow; the others tell of the present.
type Stats struct {
	// The sum over all endpoints, closed ones included.
	EndpointStats

	Endpoints int    // that have not ended
	Connected uint64 // endpoints that were ever made, by Dial or by a listener
	Lost      uint64 // those that ended with ErrPeerLost

	// Fallbacks is sorted by transport and reason. A scope's lacks those that a transport names.
	Fallbacks []Fallback

	// Sleeps counts the times that the goroutine that polls found nothing to do and slept, and
	// Wakeups those that one goroutine had to wake another. A scope gives its worker's.
	Sleeps, Wakeups uint64

	// MappedBytes is the shared memory that weft has mapped, resident or not, and PinnedBytes
	// what it has registered with RDMA devices. Both are for the whole process.
	MappedBytes, PinnedBytes int64
}

// EndpointStats describes one endpoint, or the sum of several.
type EndpointStats struct {
	// Sent is the sends, puts, gets and atomics that have succeeded. It leaves out single
	// "mapped" accesses of up to the transport's short limit: they are the caller's own loads
	// and stores, and counting them would slow them.
	Sent []Traffic
	// Received is the messages whose data has arrived, whether or not they have been taken yet;
	// a rendezvous moves none before its receive. One that is truncated or discarded on its way
	// counts with the bytes that had come. Peers' remote accesses are not among them.
	Received []Traffic

	// UnexpectedBytes is the budget that peers' unreceived tagged and active messages hold.
	UnexpectedBytes int64
	// Unhandled counts the active messages that were dropped for want of a handler.
	Unhandled uint64

	// Stalled is the endpoints whose sends wait for the peer's budget: it does not receive.
	// Stalls counts the times that one began to, and StallTime is how long all that has lasted.
	Stalled   int
	Stalls    uint64
	StallTime time.Duration
}

// Traffic is the operations of one kind that took one transport and protocol.
type Traffic struct {
	// These are as in a [Route]. For a received message, Protocol is "eager-short", "eager"
	// or "rendezvous": the receiver cannot tell whether the sender copied.
	Op, Transport, Protocol string

	Count uint64
	Bytes uint64 // of payload, an active message's header included
}

// Stats returns the present figures. It holds the worker up for a moment for each endpoint.
func (w *Worker) Stats() Stats {
	w.engine.Lock()
	defer w.engine.Unlock()
	s := Stats{Connected: w.history.connected, Lost: w.history.lost, Fallbacks: w.history.fallbacks.report(),
		MappedBytes: footprint.Mapped.Load(), PinnedBytes: footprint.Pinned.Load()}
	s.Sleeps, s.Wakeups = w.engine.Counts()
	var sum totals
	sum.merge(&w.history.retired)
	for e := w.endpoints.Front(); e != nil; e = e.inWorker.Next() {
		if !e.worker.within(w) {
			continue
		}
		if sum.add(e); e.err == nil {
			s.Endpoints++
		}
	}
	s.EndpointStats = sum.report()
	return s
}

// Stats returns the present figures, also after Close.
func (e *Endpoint) Stats() EndpointStats {
	e.engine.Lock()
	defer e.engine.Unlock()
	var sum totals
	sum.add(e)
	return sum.report()
}

// history is what a worker and its scopes count beyond their present endpoints.
type history struct {
	retired         totals
	connected, lost uint64
	fallbacks       fallbacks
}

// lineage yields the histories that count what happens in w: its own and its ancestors'.
func (w *Worker) lineage(yield func(*history) bool) {
	for w != nil && yield(&w.history) {
		w = w.parent
	}
}

// totals is EndpointStats in a form for adding up.
type totals struct {
	EndpointStats                    // without the traffic
	ledgers       map[string]*ledger // by transport
}

func (t *totals) ledgerOf(transport string) *ledger {
	if t.ledgers == nil {
		t.ledgers = make(map[string]*ledger)
	}
	l := t.ledgers[transport]
	if l == nil {
		l = new(ledger)
		t.ledgers[transport] = l
	}
	return l
}

func (t *totals) add(e *Endpoint) {
	for _, l := range e.lanes {
		t.ledgerOf(l.resource.name).merge(&l.ledger)
	}
	t.UnexpectedBytes += e.tagged.account.Held() + e.active.account.Held()
	t.Unhandled += e.unhandled
	e.noteStall()
	t.Stalls += e.stalls
	if t.StallTime += e.stallTime; e.wasStalled {
		t.Stalled++
		t.StallTime += e.worker.now() - e.stalledAt
	}
}

// merge adds the figures that only grow.
func (t *totals) merge(other *totals) {
	for transport, l := range other.ledgers {
		t.ledgerOf(transport).merge(l)
	}
	t.Unhandled += other.Unhandled
	t.Stalls += other.Stalls
	t.StallTime += other.StallTime
}

func (t *totals) report() EndpointStats {
	s := t.EndpointStats
	for _, transport := range slices.Sorted(maps.Keys(t.ledgers)) {
		t.ledgers[transport].report(transport, &s)
	}
	return s
}
