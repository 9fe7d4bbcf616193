package shm

import (
	"fmt"

	"github.com/weft/weft/atomics"
	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/internal/limit"
	"github.com/weft/weft/uct"
)

// On a mapped region, a put is stores, a get is loads, and an atomic is the
// processor's own. All are done when they return.

var errUnmapped = fmt.Errorf("shm: %w: the region is not attached", uct.ErrAccess)

// span returns the memory of an access, given the verdict on its size.
func (e *endpoint) span(t uct.Target, n int, need uct.Access, size error) ([]byte, error) {
	switch {
	case e.err != nil || e.pending.Blocks():
		return nil, e.refuse()
	case size != nil:
		return nil, size
	case t.Remote == nil:
		return nil, errUnmapped
	}
	m, ok := t.Remote.Private.(*uct.Mapping)
	if !ok {
		return nil, errUnmapped
	}
	return m.Span(t.Offset, n, need)
}

func (e *endpoint) putShort(data []byte, to uct.Target) error {
	dst, err := e.span(to, len(data), uct.RemoteWrite, limit.Size(name, len(data), maxBcopy))
	if !cpu.CopyWords(dst, data) {
		cpu.Copy(dst, data)
	}
	return err
}

// putBcopy does not lend the region itself, as pack may write beyond what it returns.
func (e *endpoint) putBcopy(pack func([]byte) int, to uct.Target) error {
	if _, err := e.span(to, 0, uct.RemoteWrite, nil); err != nil {
		return err
	}
	if e.iface.scratch == nil {
		e.iface.scratch = make([]byte, maxBcopy)
	}
	return e.putShort(e.iface.scratch[:pack(e.iface.scratch)], to)
}

func (e *endpoint) putZcopy(iov []uct.Buffer, to uct.Target, _ *uct.Completion) error {
	n, size := limit.Buffers(name, iov, maxIov, maxZcopy)
	dst, err := e.span(to, n, uct.RemoteWrite, size)
	for _, piece := range iov {
		dst = dst[cpu.Copy(dst, piece.Data):]
	}
	return err
}

func (e *endpoint) getShort(dst []byte, from uct.Target, _ *uct.Completion) error {
	src, err := e.span(from, len(dst), uct.RemoteRead, limit.Size(name, len(dst), maxBcopy))
	if !cpu.CopyWords(dst, src) {
		cpu.Copy(dst, src)
	}
	return err
}

func (e *endpoint) getBcopy(unpack func([]byte), n int, from uct.Target, _ *uct.Completion) error {
	src, err := e.span(from, n, uct.RemoteRead, limit.Size(name, n, maxBcopy))
	if err == nil {
		unpack(src)
	}
	return err
}

func (e *endpoint) getZcopy(iov []uct.Buffer, from uct.Target, _ *uct.Completion) error {
	n, size := limit.Buffers(name, iov, maxIov, maxZcopy)
	src, err := e.span(from, n, uct.RemoteRead, size)
	for _, piece := range iov {
		src = src[cpu.Copy(piece.Data, src):]
	}
	return err
}

func (e *endpoint) atomicPost(in atomics.Instruction, at uct.Target) error {
	return e.atomicFetch(in, at, nil, nil)
}

func (e *endpoint) atomicFetch(in atomics.Instruction, at uct.Target, old *uint64, _ *uct.Completion) error {
	word, err := e.span(at, int(in.Width), uct.RemoteAtomic, in.Check())
	if err != nil {
		return err
	}
	if previous := in.Apply(word); old != nil {
		*old = previous
	}
	return nil
}

// fence keeps the processor from reordering the loads and stores around it.
func (e *endpoint) fence() error {
	if e.err != nil || e.pending.Blocks() {
		return e.refuse()
	}
	e.barrier.Add(1)
	return nil
}
