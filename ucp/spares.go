package ucp

// maxSpares bounds the idle objects of each kind. It is above the number of
// messages that one endpoint's default MaxUnexpected admits.
const maxSpares = 1 << 15

// spares recycles requests and arrivals, so that a steady flow allocates nothing.
type spares struct {
	requests *request // linked through nextSpare
	count    int
	arrivals []*arrival
}

func (w *Worker) newRequest(kind requestKind, e *Endpoint, buf []byte) *request {
	r := w.spares.requests
	if r == nil {
		r = &request{worker: w}
		r.posted.Value = r
	} else {
		w.spares.take(r)
	}
	r.kind, r.endpoint, r.buf, r.cancelled = kind, e, buf, false
	return r
}

// take removes r, the first spare request.
func (s *spares) take(r *request) {
	s.requests, r.nextSpare = r.nextSpare, nil
	s.count--
}

// recycle ends the life of a finished request that holds no error.
func (w *Worker) recycle(r *request) {
	r.gen++
	r.waiter.Reset()
	r.info = Info{}
	if s := &w.spares; s.count < maxSpares {
		r.nextSpare, s.requests = s.requests, r
		s.count++
	}
}

func (s *spares) arrival() *arrival {
	last := len(s.arrivals) - 1
	if last < 0 {
		a := new(arrival)
		a.inEndpoint.Value, a.inWorker.Value = a, a
		return a
	}
	a := s.arrivals[last]
	s.arrivals[last], s.arrivals = nil, s.arrivals[:last]
	return a
}

func (s *spares) putArrival(a *arrival) {
	if len(s.arrivals) < maxSpares {
		s.arrivals = append(s.arrivals, a)
	}
}
