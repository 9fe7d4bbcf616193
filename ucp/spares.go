package ucp

import "sync"

// maxSpares bounds the idle objects of each kind that are kept for good. It is above
// the number of messages that one endpoint's default MaxUnexpected admits.
const maxSpares = 1 << 15

// spares recycles requests and arrivals, so that a steady flow allocates nothing.
type spares struct {
	requests *request // linked through nextSpare
	count    int
	surplus  sync.Pool // of requests
	arrivals stock[arrival]
	actives  stock[ActiveMessage]
}

func (w *Worker) newRequest(kind requestKind, e *Endpoint, buf []byte) *request {
	r := w.spares.requests
	if r != nil {
		w.spares.requests = r.nextSpare
		w.spares.count--
	} else if r, _ = w.spares.surplus.Get().(*request); r == nil {
		r = &request{worker: w}
		r.posted.Value = r
	}
	w.seq++
	r.kind, r.endpoint, r.buf, r.cancelled, r.info, r.serial = kind, e, buf, false, Info{}, w.seq
	return r
}

// recycle ends the life of a finished request that holds no error.
func (w *Worker) recycle(r *request) {
	r.elaborate, r.completions, r.info.From = false, nil, nil
	if !w.recyclePlain(r) {
		r.gen++
		r.waiter.Reset()
		r.nextSpare = nil
		w.spares.surplus.Put(r)
	}
}

// recyclePlain is recycle without a call. It returns false if that is needed after all.
func (w *Worker) recyclePlain(r *request) bool {
	s := &w.spares
	if r.elaborate || s.count >= maxSpares {
		return false
	}
	r.gen++
	r.waiter.Reset()
	s.count++
	r.nextSpare, s.requests = s.requests, r
	return true
}

func (s *spares) arrival() *arrival {
	a := s.arrivals.pop()
	if a == nil {
		a = new(arrival)
		a.inEndpoint.Value, a.inWorker.Value = a, a
	}
	return a
}

func (s *spares) active() *ActiveMessage {
	if m := s.actives.pop(); m != nil {
		return m
	}
	return new(ActiveMessage)
}

func (s *spares) putArrival(a *arrival)      { s.arrivals.push(a) }
func (s *spares) putActive(m *ActiveMessage) { s.actives.push(m) }

// stock holds idle objects. Those beyond maxSpares stay until the collector takes them, so a
// deep queue that fills again finds them, and one that was deep once costs nothing.
type stock[T any] struct {
	kept    []*T
	surplus sync.Pool
}

// pop returns nil if there is none.
func (s *stock[T]) pop() (top *T) {
	last := len(s.kept) - 1
	if last < 0 {
		top, _ = s.surplus.Get().(*T)
		return top
	}
	top, s.kept[last] = s.kept[last], nil
	s.kept = s.kept[:last]
	return top
}

func (s *stock[T]) push(v *T) {
	if len(s.kept) < maxSpares {
		s.kept = append(s.kept, v)
	} else {
		s.surplus.Put(v)
	}
}
