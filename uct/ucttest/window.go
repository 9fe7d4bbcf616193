package ucttest

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/weft/weft/uct"
)

const (
	readWrite = uct.RemoteRead | uct.RemoteWrite
	allRights = readWrite | uct.RemoteAtomic

	margin = 64 // bytes around a registered region, which must never change
)

// origin is where a region's memory comes from.
type origin string

const (
	allocated  origin = "an allocated region"
	registered origin = "a registered region"
	sliced     origin = "a registered, unaligned part of an allocated region"
)

var origins = []origin{allocated, registered, sliced}

// window is a region that an endpoint has attached, and a model of its contents.
type window struct {
	t      *trial
	name   string
	origin origin
	region *uct.Region
	remote uct.Remote

	bytes, model      []byte // the region
	whole, wholeModel []byte // with its margins
}

// expose gives the owner of n a region that is full of noise.
func (n *node) expose(from origin, size int, rights uct.Access) *window {
	t := n.t
	w := &window{t: t, origin: from, name: fmt.Sprintf("%s with rights %03b", from, rights)}
	keep := func(r *uct.Region, err error) *uct.Region {
		t.ok(err, "making "+w.name)
		n.regions = append(n.regions, r)
		return r
	}
	start := margin
	switch from {
	case allocated:
		w.region = keep(n.memory.Alloc(size, rights))
		w.whole, start = w.region.Bytes(), 0
	case registered:
		w.whole = make([]byte, size+2*margin)
	case sliced:
		w.whole, start = keep(n.memory.Alloc(size+2*margin, allRights)).Bytes(), margin-3
	}
	copy(w.whole, t.noise(len(w.whole)))
	w.wholeModel = bytes.Clone(w.whole)
	w.bytes, w.model = w.whole[start:][:size], w.wholeModel[start:][:size]
	if w.region == nil {
		w.region = keep(n.memory.Register(w.bytes, rights))
	}
	return w
}

func (e *end) attach(key uct.Key, remote *uct.Remote) error {
	return e.newOp("Attach").start(func(done *uct.Completion) error { return e.Attach(key, remote, done) }).wait()
}

// window attaches a new region of the peer's. It returns nil if a bare table leaves
// such a region to emulation, where the same test covers it.
func (e *end) window(peer *end, from origin, size int, rights uct.Access) *window {
	w := peer.node.expose(from, size, rights)
	if e.Attach == nil {
		w.remote = w.region.Describe()
		return w
	}
	err := e.attach(w.region.Key(), &w.remote)
	if e.t.test.bare && errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	e.t.ok(err, "Attach of "+w.name)
	return w
}

// windows returns a region with all rights of each origin that e can reach.
func (e *end) windows(peer *end, size int) (all []*window) {
	for _, from := range origins {
		if w := e.window(peer, from, size, allRights); w != nil {
			all = append(all, w)
		}
	}
	return all
}

// eachWindow passes f every kind of region that allows need: of each origin, and
// allocated both so that a local peer may map it and so that it may not.
func (e *end) eachWindow(peer *end, size int, need uct.Access, f func(*window)) {
	all := e.windows(peer, size)
	narrow := []uct.Access{need}
	if need == uct.RemoteRead {
		narrow = append(narrow, need|uct.RemoteAtomic)
	}
	for _, rights := range narrow {
		if w := e.window(peer, allocated, size, rights); w != nil {
			all = append(all, w)
		}
	}
	for _, w := range all {
		e.t.about("%s", w.name)
		f(w)
	}
}

func (w *window) at(offset int) uct.Target {
	return uct.Target{Remote: &w.remote, Offset: int64(offset)}
}

// word returns the first offset from the given one that is aligned to 8 bytes.
func (w *window) word(offset int) int { return offset + -(offset+int(w.region.Describe().Skew))&7 }

func (w *window) verify() { w.t.same(w.whole, w.wholeModel, "the target's memory") }

// put starts a put of noise, and applies it to the model.
func (e *end) put(l layout, w *window, offset, size int, then func()) *op {
	data := e.t.noise(size)
	copy(w.model[offset:], data)
	return e.issue(l, args{data: data, at: w.at(offset)}, then)
}

// get starts a get that must bring, by the time it is done, what the model has now.
func (e *end) get(l layout, w *window, offset, size int) *op {
	got, want := make([]byte, size), bytes.Clone(w.model[offset:][:size])
	return e.issue(l, args{data: got, at: w.at(offset)}, func() { e.t.same(got, want, "when "+l.entry+" is done, its data") })
}
