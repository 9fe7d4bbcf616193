package ucp

import (
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/soft"
	"github.com/weft/weft/uct"
)

// pieceCost is what an access counts as in a turn, besides its bytes.
const pieceCost = 256

// accessor is a lane's remote memory access, both ways. It is made when first needed.
//
// Package soft supplies what the transport lacks, as it does for package emulate. It stands
// beside the lane's messages and not in their way, so those pay nothing for it; the
// endpoint's own fence orders the two.
type accessor struct {
	lane             *lane
	soft             *soft.Endpoint
	ops              uct.EndpointOps
	attr             uct.IfaceAttr
	atomicsAreDirect bool

	errands  list.List[request]
	doubtful list.List[request] // have failed, perhaps with their lane
	pending  uct.Pending
	blocked  bool
	inDue    list.Link[accessor]
	iov      [1]uct.Buffer
}

func (l *lane) access() *accessor {
	if l.accessor != nil {
		return l.accessor
	}
	r, ops := l.resource, l.ops
	attr := uct.IfaceAttr{AM: uct.Limits{Short: r.attr.AM.Short}, MaxIov: r.attr.MaxIov}
	inner := uct.EndpointOps{AMShort: ops.AMShort, AMShortIov: ops.AMShortIov, PendingAdd: ops.PendingAdd, Close: func() error { return nil }}
	// A user's buffer goes only to a transport that can give it back promptly.
	if r.attr.Immediate || ops.Reclaim != nil {
		attr.Put, attr.Get, attr.Immediate, attr.DeviceAtomics = r.attr.Put, r.attr.Get, r.attr.Immediate, r.attr.DeviceAtomics
		inner.Attach, inner.Detach, inner.PutZcopy, inner.GetZcopy = ops.Attach, ops.Detach, ops.PutZcopy, ops.GetZcopy
		inner.AtomicFetch, inner.Flush, inner.Fence, inner.Reclaim = ops.AtomicFetch, ops.Flush, ops.Fence, ops.Reclaim
	}
	if r.soft == nil {
		r.soft = soft.NewIface(r.name, attr, attr.AM.Short-soft.HeadSize, &l.worker.memory)
		l.worker.emulating = append(l.worker.emulating, r.soft)
	}
	a := &accessor{lane: l, soft: r.soft.NewEndpoint(uct.Upcalls{Fail: l.fail}), attr: r.soft.Attr()}
	a.soft.BindMessages(inner)
	a.ops, a.pending.Retry, a.atomicsAreDirect = a.soft.Ops(), a.retry, l.hasAtomics()
	if l.accessor = a; l.closed {
		a.close()
	}
	return a
}

// maxDirect returns the most bytes of a region that the transport's short entries move
// at once, or -1.
func (a *accessor) maxDirect(region *uct.Remote) int {
	attr := &a.lane.resource.attr
	if !attr.Immediate || attr.Put.Short == 0 || attr.Get.Short == 0 || !a.soft.Native(region) {
		return -1
	}
	return min(attr.Put.Short, attr.Get.Short)
}

// schedule has pump called.
func (a *accessor) schedule() {
	if w := a.lane.worker; !a.lane.closed {
		w.accessors.PushBack(&a.inDue, a)
		w.engine.Remind()
	}
}

// pump issues what it can, and arranges to go on when there is room.
func (a *accessor) pump() {
	e := a.lane.endpoint
	for r := a.doubtful.Front(); r != nil && e.railFailure == nil; r = a.doubtful.Front() {
		if e.lanesStand(r) {
			e.outlast(r)
			e.complete(r, r.loans.Err)
		}
	}
	if !a.blocked && !a.lane.greeting && !a.retry() && a.ops.PendingAdd(&a.pending) == nil {
		a.lane.worker.engine.Stir()
	}
}

// retry takes one turn, all in one batch. It returns false if there was no room at all; if
// there was some, it gives up its place in the transport's queue to the lane's messages.
func (a *accessor) retry() bool {
	l, w := a.lane, a.lane.worker
	held, sent := l.inHeld.Linked(), w.sent
	l.beginBatch()
	more := a.issue()
	if !held {
		l.endBatch()
		l.paced()
	}
	if a.blocked = more && w.sent == sent; more && !a.blocked {
		a.schedule()
	}
	return !a.blocked
}

// issue reports whether anything is left.
func (a *accessor) issue() (more bool) {
	e := a.lane.endpoint
	for r := a.errands.Front(); r != nil; r = a.errands.Front() {
		err := r.lent(a.issueErrand(r))
		if err == uct.ErrNoResource {
			return true
		}
		r.issued = err == nil
		e.seal(r, err)
	}
	for _, rt := range a.lane.routes {
		more = a.issuePieces(rt) || more
	}
	return more
}

func (a *accessor) issuePieces(rt *route) (more bool) {
	budget := turnBytes
	for r := rt.accesses.next(); r != nil; r = rt.accesses.next() {
		if budget <= 0 {
			return true
		}
		stripe := rt.stripe(a.lane, r.size)
		n, err := a.issuePiece(r, stripe)
		if err = r.lent(err); err == uct.ErrNoResource {
			return true
		}
		rt.accesses.served()
		if err == nil { // a turn that ended with nothing sent would pass for a lack of room
			budget, r.issued = min(budget, stripe)-n-pieceCost, true
		}
		if r.offset += n; r.offset == len(r.pieces[0].Data) {
			r.pieces, r.offset = r.pieces[1:], 0
		}
		if err != nil || r.loans.Err != nil || len(r.pieces) == 0 {
			a.lane.endpoint.seal(r, err)
		}
	}
	return false
}

func (a *accessor) close() {
	a.lane.worker.accessors.Remove(&a.inDue)
	_ = a.ops.Close() // the lane has closed the transport's endpoint
}
