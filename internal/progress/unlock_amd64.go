//go:build !purego && !race

package progress

// Unlock releases the lock, and sees to it that progress goes on.
func (e *Engine) Unlock() {
	if e.stirred || e.state != held {
		e.unlockSlow()
		return
	}
	// x86 keeps stores in order, so this is a release; it pairs with the
	// CompareAndSwap in Lock.
	e.state = free
}
