package soft

// queue is a first-in first-out ring that grows to its high-water mark.
type queue[T any] struct {
	items     []T // its length is a power of two
	head, len int
}

func (q *queue[T]) at(k int) *T { return &q.items[(q.head+k)&(len(q.items)-1)] }

func (q *queue[T]) push(v T) {
	if q.len == len(q.items) {
		grown := make([]T, max(4, 2*q.len))
		for k := range q.len {
			grown[k] = *q.at(k)
		}
		q.items, q.head = grown, 0
	}
	q.len++
	*q.at(q.len - 1) = v
}

func (q *queue[T]) pop() T {
	var zero T
	v := *q.at(0)
	*q.at(0) = zero
	q.head, q.len = (q.head+1)&(len(q.items)-1), q.len-1
	return v
}

// spares recycles Ts. It holds no more than were once in use together.
type spares[T any] []*T

func (s *spares[T]) get() *T {
	last := len(*s) - 1
	if last < 0 {
		return new(T)
	}
	v := (*s)[last]
	*s = (*s)[:last]
	return v
}

func (s *spares[T]) put(v *T) { *s = append(*s, v) }
