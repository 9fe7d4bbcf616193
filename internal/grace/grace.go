// Package grace bounds short waits for a peer by the time in which this process runs. By the wall
// clock, a stall would use such a wait up although the peer had answered meanwhile.
package grace

import (
	"context"
	"time"
)

// steps is how many a limit is divided into. A stall costs two at most, however long it is.
const steps = 20

// Within returns a context that is cancelled after limit, or with its parent.
func Within(parent context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	due := time.Now()
	var wait func(left int)
	wait = func(left int) {
		if left == 0 || ctx.Err() != nil {
			cancel()
			return
		}
		// Each step is timed from the last one's due time, so that small delays do not add up.
		delay := max(time.Until(due)+limit/steps, 0)
		due = time.Now().Add(delay)
		time.AfterFunc(delay, func() { wait(left - 1) })
	}
	wait(steps)
	return ctx, cancel
}
