// Package match pairs tagged messages with receives.
//
// One kind of queue holds both. Most programs receive in the order sent, so a
// search looks at the oldest few entries first, and entries are indexed by tag
// only when that fails. Either way an exact tag costs amortized constant time.
package match

// scanLimit is how many entries are compared before the index is worth its hashing.
const scanLimit = 4

// Entry is a message or a receive in a Queue. The zero Entry is in none.
type Entry[T any] struct {
	Tag    uint64
	Ignore uint64 // bits of Tag that do not count
	Value  *T

	prev, next       *Entry[T] // all entries, oldest first
	tagPrev, tagNext *Entry[T] // a ring of one tag's, or of the masked ones; nil until indexed
	seq              uint64    // zero while in no queue
}

// Queued reports whether e is in a queue.
func (e *Entry[T]) Queued() bool { return e.seq != 0 }

// Seq returns what e was pushed with.
func (e *Entry[T]) Seq() uint64 { return e.seq }

// Next returns the entry after e, or nil.
func (e *Entry[T]) Next() *Entry[T] { return e.next }

func (e *Entry[T]) matches(tag, ignore uint64) bool {
	return (e.Tag^tag)&^(e.Ignore|ignore) == 0
}

// Older returns whichever of a and b was pushed with the lower seq. Either may be nil.
func Older[T any](a, b *Entry[T]) *Entry[T] {
	if a == nil || b != nil && b.seq < a.seq {
		return b
	}
	return a
}

// Queue holds entries in order of age. The zero Queue is empty.
type Queue[T any] struct {
	head, tail *Entry[T]
	index      index[T]
}

// Front returns the oldest entry, or nil.
func (q *Queue[T]) Front() *Entry[T] { return q.head }

// Push appends e. seq is its age: positive, and above that of every entry before.
func (q *Queue[T]) Push(e *Entry[T], seq uint64) {
	e.seq = seq
	if tail := q.tail; tail == nil {
		q.head, q.tail = e, e
	} else {
		e.prev, tail.next, q.tail = tail, e, e
	}
}

// Find returns the oldest entry that matches tag in every bit that neither side
// ignores, or nil.
func (q *Queue[T]) Find(tag, ignore uint64) *Entry[T] {
	if e := q.head; e == nil || e.matches(tag, ignore) {
		return e
	}
	return q.search(tag, ignore)
}

func (q *Queue[T]) search(tag, ignore uint64) *Entry[T] {
	e := q.head
	for n := 0; e != nil && (n < scanLimit || ignore != 0); n++ {
		if e.matches(tag, ignore) {
			return e
		}
		e = e.next
	}
	if e == nil {
		return nil
	}
	q.index.catchUp(q.head)
	return q.index.find(tag)
}

// Plainly reports whether e matches tag and, if it is the oldest, can be taken by Pop.
func (e *Entry[T]) Plainly(tag uint64) bool { return (e.Tag^tag)&^e.Ignore == 0 && e.tagNext == nil }

// Pop is Remove of such an e. It reports whether any entry is left.
func (q *Queue[T]) Pop(e *Entry[T]) bool {
	next := e.next
	if e.seq = 0; next == nil {
		q.head, q.tail = nil, nil
		return false
	}
	q.head, next.prev, e.next = next, nil, nil
	return true
}

// Remove takes e, which must be in q, out of it.
func (q *Queue[T]) Remove(e *Entry[T]) {
	if e.tagNext != nil {
		q.index.remove(e)
	}
	if e.prev == nil {
		q.head = e.next
	} else {
		e.prev.next = e.next
	}
	if e.next == nil {
		q.tail = e.prev
	} else {
		e.next.prev = e.prev
	}
	e.prev, e.next, e.seq = nil, nil, 0
}
