package tcp

import (
	"sync"
	"sync/atomic"
)

// inbox passes work from goroutines to the interface's owner.
type inbox struct {
	wake    func()
	waiting atomic.Bool // posted is not empty; set and cleared under mu

	mu            sync.Mutex
	posted, spare []func()
}

// post has f called from Progress. Any goroutine may call it.
func (b *inbox) post(f func()) {
	b.mu.Lock()
	b.posted = append(b.posted, f)
	b.waiting.Store(true)
	b.mu.Unlock()
	b.wake()
}

// run calls what was posted, and returns how much that was.
func (b *inbox) run() int {
	if !b.waiting.Load() {
		return 0
	}
	b.mu.Lock()
	work := b.posted
	b.posted, b.spare = b.spare[:0], work
	b.waiting.Store(false)
	b.mu.Unlock()
	for _, f := range work {
		f()
	}
	clear(work)
	return len(work)
}
