package uct

import (
	"errors"
	"fmt"
	"net/netip"

	"go.uber.org/zap"

	"github.com/weft/weft/am"
)

// Open opens an interface of t. It refuses a table that is incomplete or at
// odds with its attributes, and names the entries at fault. Each endpoint's
// table is checked in the same way when the endpoint is made.
func Open(t Transport, p Params) (IfaceOps, error) {
	if err := checkTransport(t); err != nil {
		return IfaceOps{}, err
	}
	p = p.withDefaults()
	g := &guard{name: t.Name, log: p.Logger}
	p.Accept = g.accept(p.Accept)
	ops, err := t.Open(p)
	if err != nil {
		return IfaceOps{}, err
	}
	if err := checkIface(ops); err != nil {
		if ops.Close != nil {
			err = errors.Join(err, ops.Close())
		}
		return IfaceOps{}, fmt.Errorf("uct: transport %s: %w", t.Name, err)
	}
	g.attr = ops.Query()
	return g.wrap(ops), nil
}

func (p Params) withDefaults() Params {
	if p.Accept == nil {
		p.Accept = refuse
	}
	if p.Wake == nil {
		p.Wake = func() {}
	}
	if p.UseDevice == nil {
		p.UseDevice = func(string) bool { return true }
	}
	if p.Memory == nil {
		p.Memory = new(Domain)
	}
	if p.Fallback == nil {
		p.Fallback = func(string) {}
	}
	if p.Logger == nil {
		p.Logger = zap.NewNop()
	}
	return p
}

// refuse is the AcceptFunc that closes what it is given.
func refuse(ops EndpointOps) Upcalls {
	if ops.Close != nil {
		_ = ops.Close() // nobody has used the endpoint, so nobody is to be told
	}
	return Upcalls{Receive: func(am.ID, uint64, []byte) bool { return true }, Fail: func(error) {}}
}

// guard checks endpoint tables on their way from a transport to its owner.
type guard struct {
	name string
	attr IfaceAttr
	log  *zap.Logger
}

func (g *guard) wrap(inner IfaceOps) IfaceOps {
	ops := inner
	ops.Connect = func(addr []byte, up Upcalls) (EndpointOps, error) {
		return g.connect(up, func() (EndpointOps, error) { return inner.Connect(addr, up) })
	}
	if inner.NewEndpoint != nil {
		ops.NewEndpoint = func(up Upcalls) (EndpointOps, error) {
			ep, err := g.connect(up, func() (EndpointOps, error) { return inner.NewEndpoint(up) })
			if err == nil && (ep.Address == nil || ep.ConnectTo == nil) {
				refuse(ep)
				return EndpointOps{}, fmt.Errorf("uct: transport %s: IfaceOps.NewEndpoint needs EndpointOps.Address and ConnectTo", g.name)
			}
			return ep, err
		}
	}
	if inner.Listen != nil {
		ops.Dial = func(hostport string, up Upcalls) (EndpointOps, error) {
			return g.connect(up, func() (EndpointOps, error) { return inner.Dial(hostport, up) })
		}
		ops.Listen = func(addr netip.AddrPort, accept AcceptFunc) (ListenerOps, error) {
			return inner.Listen(addr, g.accept(accept))
		}
	}
	return ops
}

func (g *guard) connect(up Upcalls, start func() (EndpointOps, error)) (EndpointOps, error) {
	if up.Receive == nil || up.Fail == nil {
		return EndpointOps{}, errors.New("uct: Upcalls needs Receive and Fail")
	}
	ops, err := start()
	if err != nil {
		return EndpointOps{}, err
	}
	if err := checkEndpoint(ops, g.attr); err != nil {
		refuse(ops)
		return EndpointOps{}, fmt.Errorf("uct: transport %s: %w", g.name, err)
	}
	return ops, nil
}

func (g *guard) accept(next AcceptFunc) AcceptFunc {
	return func(ops EndpointOps) Upcalls {
		if err := checkEndpoint(ops, g.attr); err != nil {
			g.log.Error("endpoint refused", zap.String("transport", g.name), zap.Error(err))
			return refuse(ops)
		}
		return next(ops)
	}
}
