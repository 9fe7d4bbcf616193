//go:build !amd64 || purego || race

package progress

import "sync/atomic"

// Unlock releases the lock, and sees to it that progress goes on.
func (e *Engine) Unlock() {
	if e.stirred || !atomic.CompareAndSwapUint32(&e.state, held, free) {
		e.unlockSlow()
	}
}
