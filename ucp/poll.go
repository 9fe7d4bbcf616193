package ucp

import (
	"slices"

	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/soft"
)

// agenda is the sending that a worker has yet to do. Up-calls and methods only
// add to it, and it is run at the end of each poll and before the lock is
// released, so that no state changes under a function that is halfway through.
type agenda struct {
	due       list.List[lane]     // have something to send, and no reason to wait
	accessors list.List[accessor] // likewise
	emulating []*soft.Iface       // of the resources that have one
	stalled   list.List[lane]     // wait for room on a transport with no pending queue; tried at each poll
	held      list.List[lane]     // have an open batch
	owed      bool                // a blocking send is in one of those batches
	short     list.List[Endpoint] // may be waiting for credit; served at full polls
	sent      int                 // messages that lanes sent since the last poll
}

// settle is the engine's Source.Settle.
func (c *core) settle() {
	c.runAgenda()
	if c.owed && !c.engine.Contended() {
		c.endBatches(true)
	}
}

// runAgenda gives each due lane one turn.
func (c *core) runAgenda() {
	for left := c.due.Len(); left > 0 && c.due.Len() > 0; left-- {
		l := c.due.Front()
		c.due.Remove(&l.inDue)
		l.pump()
	}
	for left := c.accessors.Len(); left > 0 && c.accessors.Len() > 0; left-- {
		a := c.accessors.Front()
		c.accessors.Remove(&a.inDue)
		a.pump()
	}
	if c.emulationIsBusy() {
		c.emulate()
		c.engine.Stir()
	}
	if c.due.Len()+c.accessors.Len() > 0 {
		c.engine.Stir()
	}
}

func (c *core) emulationIsBusy() bool { return slices.ContainsFunc(c.emulating, (*soft.Iface).Busy) }

func (c *core) emulate() {
	for _, i := range c.emulating {
		c.sent += i.Run()
	}
}

// leave sends all that waits to be sent, for a goroutine that is about to wait.
func (c *core) leave() {
	c.runAgenda()
	c.endBatches(true)
}

// endBatches ends all open batches, or those that have stopped growing.
func (c *core) endBatches(all bool) {
	for l := c.held.Front(); l != nil; {
		next := l.inHeld.Next()
		if all || !l.growing {
			l.endBatch()
		}
		l.growing = false
		l = next
	}
	c.owed = c.owed && c.held.Len() > 0
}

// poll is the engine's Source.Poll.
func (c *core) poll(full bool) int {
	if full {
		c.markTime()
	}
	n := 0
	for _, r := range c.resources {
		if full {
			n += r.ops.Progress()
		} else if r.lanes > 0 {
			n += r.spin()
		}
	}
	c.emulate()
	for l := c.stalled.Front(); l != nil; l = c.stalled.Front() {
		c.stalled.Remove(&l.inStalled)
		l.blocked = false
		l.schedule()
	}
	for full && c.short.Len() > 0 {
		c.short.Front().relieve()
	}
	if c.due.Len()+c.accessors.Len() > 0 {
		c.runAgenda()
	}
	if c.held.Len() > 0 {
		c.endBatches(full)
	}
	n, c.sent = n+c.sent, 0
	return n
}

// countLanes follows a change in r's lanes. While one transport has them all, the
// engine spins on it directly.
func (c *core) countLanes(r *resource, delta int) {
	r.lanes += delta
	used := 0
	for _, r := range c.resources {
		if r.lanes > 0 {
			used++
			c.engine.Glance = r.spin
		}
	}
	if c.oneInUse = used == 1; !c.oneInUse {
		c.engine.Glance = func() int { return c.poll(false) }
	}
}

// arm is the engine's Source.Arm.
func (c *core) arm() bool {
	if c.due.Len()+c.accessors.Len()+c.held.Len()+c.short.Len() > 0 || c.emulationIsBusy() {
		return false
	}
	for _, r := range c.resources {
		if r.ops.Arm != nil && r.ops.Arm() != nil {
			return false
		}
	}
	return true
}
