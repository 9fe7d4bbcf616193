package ucp

import (
	"context"
	"time"

	"github.com/weft/weft/internal/label"
)

// now reads the worker's clock.
func (c *core) now() time.Duration { return time.Since(c.born) }

// markTime dates the operations and messages that have come since it last ran.
func (c *core) markTime() {
	if !c.timeline.Covers(c.seq) {
		c.timeline.Mark(c.seq, c.now())
	}
}

// patienceTicks is how many steps withRunningTime divides its limit into.
const patienceTicks = 20

// withRunningTime is context.WithTimeout for time in which this process runs. It counts ticks,
// so a stall costs one however long it is: the peer may have answered meanwhile.
func withRunningTime(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		label.Handshake.Take()
		ticker := time.NewTicker(limit / patienceTicks)
		defer ticker.Stop()
		defer cancel()
		for range patienceTicks {
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, cancel
}
