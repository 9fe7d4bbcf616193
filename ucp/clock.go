package ucp

import "time"

// now reads the worker's clock.
func (c *core) now() time.Duration { return time.Since(c.born) }

// markTime dates the operations and messages that have come since it last ran.
func (c *core) markTime() {
	if !c.timeline.Covers(c.seq) {
		c.timeline.Mark(c.seq, c.now())
	}
}
