package uct

// Pending is a refused send that waits for room. It may be in one queue at a time.
type Pending struct {
	// Retry sends again. It returns false if it was refused again, and then keeps
	// its place; true takes it off the queue.
	Retry func() (done bool)

	next *Pending
}

// PendingQueue is an endpoint's queue of Pendings, for transports to build
// PendingAdd and PendingPurge on. The zero PendingQueue is empty.
type PendingQueue struct {
	head, tail *Pending
	retrying   *Pending // off the list during its Retry; Purge forgets it
}

// Empty reports whether nothing is queued.
func (q *PendingQueue) Empty() bool { return q.head == nil }

// Blocks reports whether a send must be refused so as not to overtake the queue.
func (q *PendingQueue) Blocks() bool { return q.head != nil && q.retrying == nil }

// Add puts p at the end.
func (q *PendingQueue) Add(p *Pending) {
	p.next = nil
	if q.head == nil {
		q.head = p
	} else {
		q.tail.next = p
	}
	q.tail = p
}

// Dispatch retries the entries in order until one is refused, and returns how
// many finished. Those added meanwhile wait for the next call, so that one
// endpoint cannot starve the others.
func (q *PendingQueue) Dispatch() int {
	finished := 0
	for last := q.tail; q.head != nil; {
		p := q.head
		q.head, q.retrying = p.next, p
		done := p.Retry()
		purged := q.retrying == nil
		q.retrying = nil
		if !done {
			if !purged {
				q.pushFront(p)
			}
			break
		}
		finished++
		if p == last {
			break
		}
	}
	return finished
}

func (q *PendingQueue) pushFront(p *Pending) {
	if q.head == nil {
		q.tail = p
	}
	p.next, q.head = q.head, p
}

// Purge empties the queue, and passes each entry to each unless that is nil.
func (q *PendingQueue) Purge(each func(*Pending)) {
	p := q.head
	*q = PendingQueue{}
	for p != nil {
		next := p.next
		if each != nil {
			each(p)
		}
		p = next
	}
}
