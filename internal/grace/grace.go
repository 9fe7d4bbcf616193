// Package grace bounds short waits for a peer by the time in which this process runs. By the wall
// clock, a stall would use such a wait up although the peer had answered meanwhile.
package grace

import (
	"context"
	"time"
)

// steps is how many a limit is divided into. A stall costs one, however long it is.
const steps = 20

// Within returns a context that is cancelled after limit, or with its parent.
func Within(parent context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	var wait func(left int)
	wait = func(left int) {
		if left == 0 || ctx.Err() != nil {
			cancel()
			return
		}
		time.AfterFunc(limit/steps, func() { wait(left - 1) })
	}
	wait(steps)
	return ctx, cancel
}
