package ucp

import (
	"net"
	"slices"

	"github.com/weft/weft/internal/wire"
	"github.com/weft/weft/uct"
)

// Access is what holders of a Region's key may do.
type Access uint8

// The rights.
const (
	RemoteRead   = Access(uct.RemoteRead)
	RemoteWrite  = Access(uct.RemoteWrite)
	RemoteAtomic = Access(uct.RemoteAtomic)
)

// Region is memory that peers who hold its key may access.
type Region struct {
	_     [0]func()
	core  *core
	inner *uct.Region
}

// Alloc returns zeroed off-heap memory: the fastest kind. Local peers map it if a
// is RemoteRead alone, or has both RemoteRead and RemoteWrite; such a peer is
// trusted with the whole region.
func (w *Worker) Alloc(size int, a Access) (*Region, error) {
	return w.newRegion("alloc", func() (*uct.Region, error) { return w.memory.Alloc(size, uct.Access(a)) })
}

// Register exposes the caller's own memory, or a slice of an Alloc region, until Close.
// With no rights it exposes nothing, and still lets rc send, put and get it in place.
func (w *Worker) Register(b []byte, a Access) (*Region, error) {
	return w.newRegion("register", func() (*uct.Region, error) { return w.memory.Register(b, uct.Access(a)) })
}

func (w *Worker) newRegion(op string, create func() (*uct.Region, error)) (*Region, error) {
	w.engine.Lock()
	defer w.engine.Unlock()
	if w.closed {
		return nil, opError(op, nil, net.ErrClosed)
	}
	inner, err := create()
	if err != nil {
		return nil, opError(op, nil, err)
	}
	return &Region{core: w.core, inner: inner}, nil
}

// Bytes returns the memory. If it is from Alloc, touching it after Close crashes the process.
func (r *Region) Bytes() []byte { return r.inner.Bytes() }

// Key returns what a peer passes to [Endpoint.Attach]. It holds a 128-bit secret; send it by
// any means.
func (r *Region) Key() []byte {
	secret := r.inner.Key()
	return slices.Concat([]byte{wire.KeyVersion}, secret[:])
}

// Close revokes the key and never waits for a peer. Accesses started afterwards
// fail with ErrAccess, and once it returns no peer reads or changes memory given to
// Register. Over rc, an access that races it may end that endpoint. It may be called again.
func (r *Region) Close() error {
	r.core.engine.Lock()
	defer r.core.engine.Unlock()
	r.core.engine.Stir() // the transports may have peers to tell
	return opError("close region", nil, r.inner.Close())
}
