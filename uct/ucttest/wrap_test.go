package ucttest_test

import (
	"bytes"
	"net/netip"
	"slices"

	"github.com/weft/weft/atomics"
	"github.com/weft/weft/transports/self"
	"github.com/weft/weft/uct"
)

// fault changes a transport. Each field is optional.
type fault struct {
	params   func(*uct.Params)
	iface    func(*uct.IfaceOps)
	endpoint func(*uct.EndpointOps)
	upcalls  func(*uct.Upcalls)
}

func apply[T any](change func(*T), to T) T {
	if change != nil {
		change(&to)
	}
	return to
}

func (f fault) on(base uct.Transport) uct.Transport {
	accept := func(next uct.AcceptFunc) uct.AcceptFunc {
		return func(ep uct.EndpointOps) uct.Upcalls { return apply(f.upcalls, next(apply(f.endpoint, ep))) }
	}
	made := func(ep uct.EndpointOps, err error) (uct.EndpointOps, error) {
		if err != nil {
			return ep, err
		}
		return apply(f.endpoint, ep), nil
	}
	return uct.Transport{Name: base.Name, Open: func(p uct.Params) (uct.IfaceOps, error) {
		p.Accept = accept(p.Accept)
		inner, err := base.Open(apply(f.params, p))
		if err != nil {
			return inner, err
		}
		ops := inner
		ops.Connect = func(addr []byte, up uct.Upcalls) (uct.EndpointOps, error) {
			return made(inner.Connect(addr, apply(f.upcalls, up)))
		}
		if inner.Listen != nil {
			ops.Listen = func(addr netip.AddrPort, next uct.AcceptFunc) (uct.ListenerOps, error) {
				return inner.Listen(addr, accept(next))
			}
			ops.Dial = func(hostport string, up uct.Upcalls) (uct.EndpointOps, error) {
				return made(inner.Dial(hostport, apply(f.upcalls, up)))
			}
		}
		return apply(f.iface, ops), nil
	}}
}

func withAttr(change func(*uct.IfaceAttr)) func(*uct.IfaceOps) {
	return func(ops *uct.IfaceOps) {
		attr := apply(change, ops.Query())
		ops.Query = func() uct.IfaceAttr { return attr }
	}
}

// direct is self with puts and atomics that go straight to the memory, so that a
// test can break them at the target's end. Like hardware, it lands the puts between
// two fences in any order: here, backwards.
type direct struct {
	span  func(r *uct.Region, offset int64, n int, need uct.Access) ([]byte, error)
	apply func(in atomics.Instruction, word []byte) uint64
}

func soundDirect() direct { return direct{(*uct.Region).Span, atomics.Instruction.Apply} }

func (d direct) transport() uct.Transport {
	return uct.Transport{Name: "direct", Open: func(p uct.Params) (uct.IfaceOps, error) {
		var queued []func()
		land := func() {
			for _, put := range slices.Backward(queued) {
				put()
			}
			queued = nil
		}
		return fault{
			iface: func(ops *uct.IfaceOps) {
				withAttr(func(a *uct.IfaceAttr) { a.Put.Short = uct.MinShort })(ops)
				progress := ops.Progress
				ops.Progress = func() int { land(); return progress() }
			},
			endpoint: func(ep *uct.EndpointOps) {
				ep.Fence = func() error { land(); return nil }
				ep.Flush = func(*uct.Completion) error { land(); return nil }
				ep.PutShort = func(data []byte, to uct.Target) error {
					dst, err := d.span(p.Memory.Find(to.Remote.Key), to.Offset, len(data), uct.RemoteWrite)
					data = bytes.Clone(data)
					queued = append(queued, func() { copy(dst, data) })
					return err
				}
				ep.AtomicFetch = func(in atomics.Instruction, at uct.Target, old *uint64, _ *uct.Completion) error {
					word, err := d.span(p.Memory.Find(at.Remote.Key), at.Offset, int(in.Width), uct.RemoteAtomic)
					if err == nil {
						*old = d.apply(in, word)
					}
					return err
				}
			},
		}.on(self.Transport()).Open(p)
	}}
}
