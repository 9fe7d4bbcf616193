package ucp

import (
	"context"
	"fmt"
	"net"

	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/internal/wire"
	"github.com/weft/weft/uct"
)

// Remote is a peer's region. Bounds and rights are checked on every transport, mapped
// or not; an empty access within bounds succeeds. An atomic's word must be aligned in
// the owner's memory. Atomics on one word are linearizable across all peers and
// transports, and with the owner's own use of sync/atomic.
type Remote struct {
	_        [0]func()
	endpoint *Endpoint
	views    []uct.Remote // one for each lane
	shape    uct.Remote   // its size, rights and alignment, which never change
	closed   bool

	// Up to maxDirect bytes, an access is done by the time the first lane's entry returns.
	maxDirect int
	mapped    *uct.Mapping // lets such an access skip the entry; may be nil
	old       uint64
	lessee
}

// Attach opens a region of this endpoint's peer, given its [Region.Key]. An altered or
// revoked key gives ErrAccess.
func (e *Endpoint) Attach(ctx context.Context, key []byte) (*Remote, error) {
	if err := ctx.Err(); err != nil {
		return nil, opError("attach", e, err)
	}
	if len(key) != 1+len(uct.Key{}) || key[0] != wire.KeyVersion {
		return nil, opError("attach", e, fmt.Errorf("%w: %d bytes that are no key of version %d", ErrAccess, len(key), wire.KeyVersion))
	}
	w := e.worker
	w.engine.Lock()
	defer w.engine.Unlock()
	m := &Remote{endpoint: e, views: make([]uct.Remote, len(e.lanes)), shape: uct.Remote{Key: uct.Key(key[1:])}, maxDirect: -1}
	requests := make([]*request, len(e.lanes))
	for k, l := range e.lanes {
		requests[k] = e.submit(m.newErrand(kindAttach, l), nil)
	}
	var failure error
	for _, r := range requests {
		if _, err := w.collect(ctx, r); failure == nil {
			failure = err
		}
	}
	for _, view := range m.views {
		if first := &m.views[0]; failure == nil && (view.Size < 0 || view.Size != first.Size || view.Access != first.Access) {
			failure = opError("attach", e, fmt.Errorf("%w: the peer describes a region of %d bytes, and of %d", uct.ErrProtocol, first.Size, view.Size))
		}
	}
	if failure != nil {
		m.close()
		return nil, failure
	}
	m.shape, m.shape.Private = m.views[0], nil
	if m.maxDirect = e.lane.accessor.maxDirect(&m.views[0]); m.maxDirect >= 0 && e.lane.ops.Mapped != nil {
		m.mapped = e.lane.ops.Mapped(&m.views[0])
	}
	if access := e.protocols.access; len(access) > 1 {
		m.maxDirect = min(m.maxDirect, access[1].min-1)
	}
	m.maxLeased = m.maxDirect
	if m.way(e.lane, kindGet) != e.lane.way(kindGet) {
		w.countFallback(e.lane.resource.name, emulated)
	}
	m.logAttached()
	return m, nil
}

// String gives the region's size. Printing m gives away no key.
func (m *Remote) String() string {
	return fmt.Sprintf("%d bytes behind the %v", m.shape.Size, m.endpoint)
}

// Len returns the region's size.
func (m *Remote) Len() int64 { return m.shape.Size }

// Close fails the accesses that are pending, and releases what Attach took. The peer's
// region stays open. It may be called again.
func (m *Remote) Close() error {
	m.endpoint.engine.Lock()
	defer m.endpoint.engine.Unlock()
	m.close()
	return nil
}

func (m *Remote) close() {
	if m.closed {
		return
	}
	e := m.endpoint
	m.closed, m.maxDirect = true, -1
	m.lease.Store(nil)
	var pending []*request
	for r := e.unfinished.Front(); r != nil; r = r.inOrder.Next() {
		if r.remote == m {
			pending = append(pending, r)
		}
	}
	// The last goes first, so that none is let past a fence by the end of another.
	for k := len(pending) - 1; k >= 0; k-- {
		e.cancelOutgoing(pending[k], net.ErrClosed)
	}
	for k, l := range e.lanes {
		if m.views[k].Private != nil && !l.closed {
			l.accessor.ops.Detach(&m.views[k])
		}
	}
}

// direct reports whether an access of n bytes may take the short way. If that fails, the
// long way finds out why.
func (m *Remote) direct(n int) bool { return n <= m.maxDirect && m.endpoint.unhindered() }

// within reports whether region has a byte at off, and n from there on.
func within(region []byte, off int64, n int) bool {
	return uint64(off) < uint64(len(region)) && n <= len(region)-int(off)
}

func (m *Remote) at(off int64) uct.Target { return uct.Target{Remote: &m.views[0], Offset: off} }

// Put writes b to the region at off, and returns when the bytes are visible to its owner.
func (m *Remote) Put(ctx context.Context, b []byte, off int64) error {
	if err := ctx.Err(); err != nil {
		return opError("put", m.endpoint, err)
	}
	return m.StartPut(b, off).finish(ctx)
}

// StartPut starts a Put. b is the library's until the request has finished.
func (m *Remote) StartPut(b []byte, off int64) Request {
	if l := m.leased(len(b)); l != nil {
		if region := l.Bytes(uct.RemoteWrite); within(region, off, len(b)) {
			if dst := region[off:]; !cpu.CopyWords(dst, b) {
				cpu.Copy(dst, b)
			}
			if l.Stands() {
				return Request{size: len(b)}
			}
		}
	}
	return m.startPut(b, off)
}

func (m *Remote) startPut(b []byte, off int64) Request {
	engine, req := m.endpoint.engine, Request{size: len(b)}
	engine.Lock()
	if region := m.mappedBytes(len(b), uct.RemoteWrite); within(region, off, len(b)) {
		if dst := region[off:]; !cpu.CopyWords(dst, b) {
			cpu.Copy(dst, b)
		}
	} else if !m.direct(len(b)) || m.endpoint.lane.ops.PutShort(b, m.at(off)) != nil {
		req = m.startOne(kindPut, b, off, nil)
	}
	engine.Unlock()
	return req
}

// Get fills b with the region's bytes at off.
func (m *Remote) Get(ctx context.Context, b []byte, off int64) error {
	if err := ctx.Err(); err != nil {
		return opError("get", m.endpoint, err)
	}
	return m.StartGet(b, off).finish(ctx)
}

// StartGet starts a Get. b is the library's until the request has finished.
func (m *Remote) StartGet(b []byte, off int64) Request {
	if l := m.leased(len(b)); l != nil {
		if region := l.Bytes(uct.RemoteRead); within(region, off, len(b)) {
			if src := region[off:][:len(b)]; !cpu.CopyWords(b, src) {
				cpu.Copy(b, src)
			}
			if l.Stands() {
				return Request{size: len(b)}
			}
		}
	}
	return m.startGet(b, off)
}

func (m *Remote) startGet(b []byte, off int64) Request {
	engine, req := m.endpoint.engine, Request{size: len(b)}
	engine.Lock()
	if region := m.mappedBytes(len(b), uct.RemoteRead); within(region, off, len(b)) {
		if src := region[off:][:len(b)]; !cpu.CopyWords(b, src) {
			cpu.Copy(b, src)
		}
	} else if !m.direct(len(b)) || m.endpoint.lane.ops.GetShort(b, m.at(off), nil) != nil {
		req = m.startOne(kindGet, b, off, nil)
	}
	engine.Unlock()
	return req
}

// Piece is a buffer, and its place in a region.
type Piece struct {
	Data   []byte
	Offset int64
}

// PutVector is Put of up to 4,194,304 pieces, in no order. If one is out of bounds, none is
// written.
func (m *Remote) PutVector(ctx context.Context, pieces []Piece) error {
	return m.endpoint.call(ctx, "put", func() Request { return m.StartPutVector(pieces) })
}

// StartPutVector starts a PutVector. pieces and their data are the library's until the
// request has finished.
func (m *Remote) StartPutVector(pieces []Piece) Request { return m.startVector(kindPut, pieces) }

// GetVector is Get of up to 4,194,304 pieces, in no order.
func (m *Remote) GetVector(ctx context.Context, pieces []Piece) error {
	return m.endpoint.call(ctx, "get", func() Request { return m.StartGetVector(pieces) })
}

// StartGetVector starts a GetVector. pieces and their data are the library's until the
// request has finished.
func (m *Remote) StartGetVector(pieces []Piece) Request { return m.startVector(kindGet, pieces) }

func (m *Remote) startVector(kind requestKind, pieces []Piece) Request {
	e := m.endpoint
	e.engine.Lock()
	defer e.engine.Unlock()
	if err := checkPieces(len(pieces)); err != nil {
		return e.worker.failed(kind, e, err).started()
	}
	return m.startPieces(e.worker.newRequest(kind, e, nil), pieces, nil)
}

// startOne starts a put or get, which a notice follows unless that is nil.
func (m *Remote) startOne(kind requestKind, b []byte, off int64, notice *uint64) Request {
	r := m.endpoint.worker.newRequest(kind, m.endpoint, nil)
	r.one[0] = Piece{b, off}
	return m.startPieces(r, r.one[:], notice)
}

func (m *Remote) startPieces(r *request, pieces []Piece, notice *uint64) Request {
	e, need := m.endpoint, uct.RemoteRead
	if r.kind == kindPut {
		need = uct.RemoteWrite
	}
	var flaw error
	r.size = 0
	for _, p := range pieces {
		if r.size += len(p.Data); flaw == nil {
			flaw = m.check(p.Offset, len(p.Data), need)
		}
	}
	if len(pieces) == 0 {
		pieces, flaw = r.one[:], m.check(0, 0, need)
	}
	if r.channel = nil; notice != nil {
		r.channel, r.word = &e.notices, *notice
	}
	r.remote, r.pieces, r.protocol = m, pieces, e.protocols.access.choose(r.size)
	return e.submit(r, flaw).started()
}

func (m *Remote) check(off int64, n int, need uct.Access) error {
	if m.closed {
		return net.ErrClosed
	}
	if err := m.shape.Check(off, n, need); err != nil {
		return fmt.Errorf("%w: %d bytes at offset %d of %d", err, n, off, m.shape.Size)
	}
	return nil
}

// newErrand returns a request that is one call on one lane.
func (m *Remote) newErrand(kind requestKind, l *lane) *request {
	r := l.endpoint.newErrand(kind, l)
	r.remote = m
	return r
}
