package ucp

import "github.com/weft/weft/internal/list"

// fencer orders operations across lanes: what follows a fence is held until the accesses
// before it have been acknowledged.
type fencer struct {
	accessing int                // accesses that are under way
	held      list.List[request] // operations and fences; the first is a fence
}

// Fence makes the remote memory operations started before it take effect before any
// operation or message after it. They are otherwise unordered. It does not block.
func (e *Endpoint) Fence() error {
	e.engine.Lock()
	defer e.engine.Unlock()
	if err := e.sendRefusal(); err != nil {
		return opError("fence", e, err)
	}
	switch last := e.held.Back(); {
	case last == nil && e.accessing == 0:
		e.orderStores()
	case last == nil || last.kind != kindFence:
		e.hinder()
		e.worker.newRequest(kindFence, e, nil).moveTo(&e.held)
	}
	return nil
}

func (e *Endpoint) advanceFence() {
	for r := e.held.Front(); r != nil; r = e.held.Front() {
		switch {
		case r.kind != kindFence && e.err == nil:
			e.release(r)
		case r.kind != kindFence || e.accessing > 0:
			return
		default:
			r.moveTo(nil)
			e.worker.recycle(r)
			e.orderStores()
		}
	}
}

// orderStores keeps the processor from moving accesses to mapped memory across a fence.
func (e *Endpoint) orderStores() {
	for _, l := range e.lanes {
		if l.resource.attr.Immediate && l.ops.Fence != nil && e.err == nil {
			_ = l.ops.Fence() // if it is refused, sends have come since, and are barriers too
		}
	}
}
