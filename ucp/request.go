package ucp

import "context"

// Request is a started operation: a small value. The zero Request is finished. One
// that nobody waits for still proceeds and leaks nothing; its error goes unseen,
// and a send's or put's buffer is free once a Flush returns nil.
type Request struct {
	_   [0]func()
	op  *request // nil if it finished at once
	gen uint64   // op's while it is this operation's; without op, an atomic's result

	// size is the length of a send, put or get, or else noSize. It is all there is to their
	// success, so such an op is recycled without a Wait; one that has failed never is.
	size int
}

const noSize = -1

// Wait returns the result. If ctx ends first it cancels the operation, as the
// package's rules 3 and 4 say. A second Wait never returns another operation's result: it
// repeats that of a send, put or get, and may fail for a receive or an atomic.
func (r Request) Wait(ctx context.Context) (info Info, err error) {
	// An Info lives in memory, and copying a fresh one whole stalls on its stores. So the
	// short ways set the result's fields one by one.
	if r.op == nil {
		info.N, info.Size, info.Old = r.size, r.size, r.gen
		return
	}
	op, w := r.op, r.op.worker
	engine := &w.engine
	if !engine.TryLock() {
		engine.Lock()
		return r.waitAndUnlock(ctx)
	}
	switch {
	case op.gen != r.gen && r.size != noSize:
		info.N, info.Size = r.size, r.size
	case op.gen != r.gen || !op.waiter.Done() || op.waited || op.err != nil || !w.recyclePlain(op):
		return r.waitAndUnlock(ctx)
	default:
		info.From, info.Tag, info.N, info.Size, info.Old = op.info.From, op.info.Tag, op.info.N, op.info.Size, op.info.Old
	}
	engine.Unlock()
	return
}

func (r Request) immediate() Info { return Info{N: r.size, Size: r.size, Old: r.gen} }

// finish is Wait for the error alone.
func (r Request) finish(ctx context.Context) (err error) {
	if r.op != nil {
		_, err = r.Wait(ctx)
	}
	return err
}

func (r Request) waitAndUnlock(ctx context.Context) (Info, error) {
	w := r.op.worker
	defer w.engine.Unlock()
	if r.live() && r.op.waited {
		r.waitBehind(ctx)
	}
	if !r.live() || r.op.waited {
		return r.leftover()
	}
	return w.collect(ctx, r.op)
}

// live reports whether op still stands for this operation. For a send that is
// held in a batch, asking is the cue to let it leave.
func (r Request) live() bool {
	if r.op.kind == kindBatch && r.op.gen == r.gen {
		r.op.lane.endBatch()
	}
	return r.op.gen == r.gen
}

// waitBehind waits for an operation that another goroutine is waiting for too.
func (r Request) waitBehind(ctx context.Context) {
	w, done := r.op.worker, r.op.doneChan()
	w.engine.Unlock()
	select {
	case <-done:
	case <-ctx.Done():
	}
	w.engine.Lock()
	if r.live() && !r.op.waiter.Done() {
		w.cancel(r.op, ctx.Err())
	}
}

// leftover is the result of a finished operation that is not this Wait's to collect.
func (r Request) leftover() (Info, error) {
	switch {
	case r.size == noSize:
		return Info{}, opError("wait", nil, errWaited)
	case r.op.gen == r.gen && r.op.kind != kindBatch:
		return r.op.result()
	}
	return Info{N: r.size, Size: r.size}, nil
}

// Ready makes progress, and reports whether Wait would return at once.
func (r Request) Ready() bool {
	if r.op == nil {
		return true
	}
	w := r.op.worker
	w.engine.Lock()
	defer w.engine.Unlock()
	if r.live() && !r.op.waiter.Done() {
		w.endBatches(true)
		w.engine.Poll()
	}
	return !r.live() || r.op.waiter.Done()
}

// Done is closed when Wait would return at once. It is for select, and may allocate.
func (r Request) Done() <-chan struct{} {
	if r.op == nil {
		return closedChan
	}
	w := r.op.worker
	w.engine.Lock()
	defer w.engine.Unlock()
	if !r.live() {
		return closedChan
	}
	w.endBatches(true)
	return r.op.doneChan()
}

var closedChan = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()
