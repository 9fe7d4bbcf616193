// Package emulate fills in, in software, entries that a transport does not offer.
// So far those are PendingAdd and PendingPurge.
package emulate

import (
	"net/netip"

	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/uct"
)

// Open is [uct.Open], with the missing entries of every endpoint filled in.
// Native entries are kept, and an endpoint that lacks none is not wrapped.
func Open(t uct.Transport, p uct.Params) (uct.IfaceOps, error) {
	i := new(iface)
	if p.Accept != nil {
		p.Accept = i.accept(p.Accept)
	}
	inner, err := uct.Open(t, p)
	if err != nil {
		return uct.IfaceOps{}, err
	}
	ops := inner
	ops.Connect = func(addr []byte, up uct.Upcalls) (uct.EndpointOps, error) {
		return i.connected(inner.Connect(addr, up))
	}
	if inner.Listen != nil {
		ops.Dial = func(hostport string, up uct.Upcalls) (uct.EndpointOps, error) {
			return i.connected(inner.Dial(hostport, up))
		}
		ops.Listen = func(addr netip.AddrPort, accept uct.AcceptFunc) (uct.ListenerOps, error) {
			return inner.Listen(addr, i.accept(accept))
		}
	}
	ops.Progress = func() int { return inner.Progress() + i.retry() }
	return ops, nil
}

type iface struct {
	blocked list.List[endpoint] // those with an emulated pending queue that is not empty
}

func (i *iface) accept(next uct.AcceptFunc) uct.AcceptFunc {
	return func(ops uct.EndpointOps) uct.Upcalls { return next(i.complete(ops)) }
}

func (i *iface) connected(ops uct.EndpointOps, err error) (uct.EndpointOps, error) {
	if err != nil {
		return uct.EndpointOps{}, err
	}
	return i.complete(ops), nil
}

func (i *iface) complete(ops uct.EndpointOps) uct.EndpointOps {
	if ops.PendingAdd == nil {
		ops = withPending(i, ops)
	}
	return ops
}
