package ucp

import "github.com/weft/weft/internal/list"

// agenda is the sending that a worker has yet to do. Up-calls and methods only
// add to it, and it is run at the end of each poll and before the lock is
// released, so that no state changes under a function that is halfway through.
type agenda struct {
	due     list.List[lane]     // have something to send, and no reason to wait
	stalled list.List[lane]     // wait for room on a transport with no pending queue; tried at each poll
	held    list.List[lane]     // have an open batch
	owed    bool                // a blocking send is in one of those batches
	short   list.List[Endpoint] // may be waiting for credit; served at full polls
	sent    int                 // messages that lanes sent since the last poll
}

// settle is the engine's Source.Settle.
func (w *Worker) settle() {
	w.runAgenda()
	if w.owed && !w.engine.Contended() {
		w.endBatches(true)
	}
}

// runAgenda gives each due lane one turn.
func (w *Worker) runAgenda() {
	for left := w.due.Len(); left > 0 && w.due.Len() > 0; left-- {
		l := w.due.Front()
		w.due.Remove(&l.inDue)
		l.pump()
	}
	if w.due.Len() > 0 {
		w.engine.Stir()
	}
}

// endBatches ends all open batches, or those that have stopped growing.
func (w *Worker) endBatches(all bool) {
	for l := w.held.Front(); l != nil; {
		next := l.inHeld.Next()
		if all || !l.growing {
			l.endBatch()
		}
		l.growing = false
		l = next
	}
	w.owed = w.owed && w.held.Len() > 0
}

// poll is the engine's Source.Poll.
func (w *Worker) poll(full bool) int {
	n := 0
	for _, r := range w.resources {
		if full {
			n += r.ops.Progress()
		} else if r.lanes > 0 {
			n += r.spin()
		}
	}
	for l := w.stalled.Front(); l != nil; l = w.stalled.Front() {
		w.stalled.Remove(&l.inStalled)
		l.blocked = false
		l.schedule()
	}
	for full && w.short.Len() > 0 {
		w.short.Front().oweCredit()
	}
	if w.due.Len() > 0 {
		w.runAgenda()
	}
	if w.held.Len() > 0 {
		w.endBatches(full)
	}
	n, w.sent = n+w.sent, 0
	return n
}

// countLanes follows a change in r's lanes. While one transport has them all, the
// engine spins on it directly.
func (w *Worker) countLanes(r *resource, delta int) {
	r.lanes += delta
	used := 0
	for _, r := range w.resources {
		if r.lanes > 0 {
			used++
			w.engine.Glance = r.spin
		}
	}
	if used != 1 {
		w.engine.Glance = func() int { return w.poll(false) }
	}
}

// arm is the engine's Source.Arm.
func (w *Worker) arm() bool {
	if w.due.Len()+w.held.Len()+w.short.Len() > 0 {
		return false
	}
	for _, r := range w.resources {
		if r.ops.Arm != nil && r.ops.Arm() != nil {
			return false
		}
	}
	return true
}
