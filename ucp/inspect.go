package ucp

import (
	"cmp"
	"net"
	"time"

	"github.com/weft/weft/internal/list"
)

// Snapshot is what a worker or a scope was doing at one moment, for a person to read. It holds
// no key, ticket or payload.
type Snapshot struct {
	ID        string // as peers see it in [Peer]
	Listeners []net.Addr
	Waiting   []Waiting          // operations that are for no one endpoint
	Endpoints []EndpointSnapshot // the oldest first; a closed one stays until its peer knows
	Scopes    []Snapshot
}

// EndpointSnapshot is an endpoint's part of a [Snapshot].
type EndpointSnapshot struct {
	Peer     Peer
	Age      time.Duration
	Accepted bool  // false while it is in a listener's backlog
	Err      error // why it has ended, or nil
	Plan     Plan
	Stats    EndpointStats
	Waiting  []Waiting
}

// Waiting is an operation that has not finished, or a tagged message that no receive has taken.
type Waiting struct {
	Op string // as in [OpError], or "message"
	On string // what it waits for, in words that may change
	// Age is read from the worker's occasional looks at the clock, so that operations need none.
	// It may be low by an eighth and, for one started in an idle worker, by the time until
	// the worker's next event, heartbeat or Inspect.
	Age   time.Duration
	Size  int    // of its buffer or message
	Match *Match // nil unless it has a tag
	// More counts the younger ones in the same queue that are not listed. Only the first 32
	// of a queue are, and the last of those has the count.
	More int
}

const maxListed = 32

// Inspect returns a snapshot of w and its scopes. It holds the worker up for a time that grows
// with the endpoints and the operations that wait, so it is no call for a hot loop.
func (w *Worker) Inspect() Snapshot {
	w.engine.Lock()
	w.markTime()
	in := inspection{core: w.core, at: w.now(), endpoints: make(map[*Worker][]*Endpoint)}
	for _, e := range w.allEndpoints() {
		in.endpoints[e.worker] = append(in.endpoints[e.worker], e)
	}
	s := in.worker(w)
	w.engine.Unlock()
	for _, finish := range in.later {
		finish()
	}
	return s
}

// inspection is one call of Inspect.
type inspection struct {
	*core
	at        time.Duration
	endpoints map[*Worker][]*Endpoint
	later     []func() // what needs no lock
}

func (in *inspection) worker(w *Worker) Snapshot {
	s := Snapshot{ID: workerAddr(w.id).String(), Waiting: in.posted(&w.tags), Endpoints: make([]EndpointSnapshot, len(in.endpoints[w]))}
	for l := w.listeners.Front(); l != nil; l = l.inWorker.Next() {
		s.Listeners = append(s.Listeners, l.addr)
		s.Waiting = append(s.Waiting, in.queued(&l.acceptors, "a dialer at "+l.addr.String())...)
	}
	var dials listing
	for a := w.attempts.Front(); a != nil; a = a.link.Next() {
		if a.lane.worker == w && a.step != nil && dials.hasRoom() {
			dials = append(dials, in.operation(a.step, "the listener's answer over "+a.lane.resource.name))
		}
	}
	s.Waiting = append(append(s.Waiting, dials...), in.queued(&w.notices.waiters, "a notice")...)
	for q := range w.queues {
		s.Waiting = append(s.Waiting, in.queued(&q.results.waiters, "a completion in its queue")...)
	}
	for k, e := range in.endpoints[w] {
		in.endpoint(e, &s.Endpoints[k])
	}
	for scope := w.scopes.Front(); scope != nil; scope = scope.inParent.Next() {
		s.Scopes = append(s.Scopes, in.worker(scope))
	}
	return s
}

func (in *inspection) endpoint(e *Endpoint, s *EndpointSnapshot) {
	var sum totals
	sum.add(e)
	*s = EndpointSnapshot{Peer: e.peer, Age: in.at - e.connectedAt, Accepted: e.joined, Err: e.err}
	in.later = append(in.later, func() { s.Plan, s.Stats = e.Plan(), sum.report() })

	var outgoing, matched, messages listing
	for r := e.unfinished.Front(); r != nil; r = r.inOrder.Next() {
		if outgoing.hasRoom() {
			outgoing = append(outgoing, in.outgoing(e, r))
		}
	}
	for a := range byNumber(e.incoming) {
		if a.recv != nil && matched.hasRoom() {
			matched = append(matched, in.operation(a.recv, "the rest of its message").tagged(uint64(a.recv.info.Tag), 0))
		}
	}
	for entry := e.tags.unexpected.Front(); entry != nil; entry = entry.Next() {
		if messages.hasRoom() {
			m := Waiting{Op: "message", On: "a receive that matches", Age: in.timeline.Age(entry.Seq(), in.at), Size: entry.Value.size}
			messages = append(messages, m.tagged(entry.Tag, 0))
		}
	}
	for _, l := range []listing{outgoing, in.queued(&e.flushing, "the peer's acknowledgement"),
		in.queued(&e.closing, "the peer's answer to the close"), matched, in.posted(&e.tags), messages} {
		s.Waiting = append(s.Waiting, l...)
	}
}

// listing is the oldest of one queue.
type listing []Waiting

// hasRoom reports whether one more is to be listed, and otherwise counts it.
func (l listing) hasRoom() bool {
	if len(l) == maxListed {
		l[maxListed-1].More++
	}
	return len(l) < maxListed
}

func (in *inspection) operation(r *request, on string) Waiting {
	w := Waiting{Op: opNames[r.kind], On: on, Age: in.timeline.Age(cmp.Or(r.posted.Seq(), r.serial), in.at)}
	if r.kind.outgoing() {
		w.Size = r.size
	} else if r.kind == kindRecv || r.kind == kindHold {
		w.Size = r.length()
	}
	return w
}

func (w Waiting) tagged(tag, ignore uint64) Waiting {
	w.Match = &Match{Tag(tag), Tag(ignore)}
	return w
}

func (in *inspection) queued(q *list.List[request], on string) (l listing) {
	for r := q.Front(); r != nil; r = r.inQueue.Next() {
		if l.hasRoom() {
			l = append(l, in.operation(r, on))
		}
	}
	return l
}

func (in *inspection) posted(q *tagQueues) (l listing) {
	for entry := q.posted.Front(); entry != nil; entry = entry.Next() {
		if l.hasRoom() {
			l = append(l, in.operation(entry.Value, "a message that matches").tagged(entry.Tag, entry.Ignore))
		}
	}
	return l
}

// outgoing describes one of e's unfinished operations.
func (in *inspection) outgoing(e *Endpoint, r *request) Waiting {
	var on string
	switch {
	case !r.kind.outgoing():
		on = "earlier operations"
	case r.queue == &e.held:
		on = "a fence"
	case r.stage == stageWaiting && e.starved(r.channel):
		on = "the peer's budget: it does not receive"
	case r.stage == stageOffered && r.protocol.rendezvous && r.channel == &e.tagged:
		on = "a receive at the peer"
	case r.stage == stageOffered && r.protocol.rendezvous:
		on = "the peer's handler"
	case r.queue != nil:
		on = "room in the transport"
	case r.stage == stageFlowing && r.loans.Count > 0:
		on = "the transport, which is sending it"
	default:
		on = "the peer's answer"
	}
	if r.kind == kindSend && r.channel == &e.tagged {
		return in.operation(r, on).tagged(r.word, 0)
	}
	return in.operation(r, on)
}
