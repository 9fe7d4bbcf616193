package emulate

import (
	"bytes"
	"crypto/rand"
	"errors"
	"net"
	"slices"

	"github.com/weft/weft/internal/soft"
	"github.com/weft/weft/uct"
)

// An endpoint's address is a secret token and its interface's address. Of two
// endpoints that have swapped those, the one with the lower token connects to the
// other's interface, and names the other's token in its first message.

// maxHeld bounds the accepted endpoints that have yet to say what they are for.
const maxHeld = 1024

func (i *iface) newEndpoint(up uct.Upcalls) (uct.EndpointOps, error) {
	if err := i.checkUpcalls(up); err != nil {
		return uct.EndpointOps{}, err
	}
	k := &link{iface: i, outer: i.soft.NewEndpoint(up)}
	ops := k.outer.Ops()
	if i.inner.NewEndpoint != nil {
		inner, err := i.inner.NewEndpoint(k.upcalls())
		if err != nil {
			return uct.EndpointOps{}, errors.Join(err, ops.Close())
		}
		k.inner = inner
		k.bind(k.outer)
		ops = k.ops()
		ops.Address, ops.ConnectTo = inner.Address, inner.ConnectTo
		return ops, nil
	}
	rand.Read(k.token[:])
	i.unpaired[k.token] = k
	closeOuter, used := ops.Close, false
	ops.Close = func() error {
		delete(i.unpaired, k.token)
		return closeOuter()
	}
	ops.Address = func() ([]byte, error) {
		addr, err := i.inner.Address()
		return slices.Concat(k.token[:], addr), err
	}
	ops.ConnectTo = func(addr []byte) error {
		if used {
			return errors.New("emulate: ConnectTo was called before")
		}
		err := k.connectTo(addr)
		used = err == nil
		return err
	}
	ops.Emulated = []string{"Address", "ConnectTo"} // of the others, nothing is known yet
	return ops, nil
}

func (k *link) connectTo(addr []byte) error {
	i := k.iface
	if k.outer.Ended() {
		return net.ErrClosed
	}
	if len(addr) < len(k.token) || uct.Key(addr) == k.token {
		return errors.New("emulate: the address is not another endpoint's")
	}
	peer, at := uct.Key(addr), addr[len(k.token):]
	if err := i.inner.Reachable(at); err != nil {
		return err
	}
	if bytes.Compare(k.token[:], peer[:]) > 0 || i.unpaired[k.token] == nil {
		return nil
	}
	inner, err := i.inner.Connect(at, k.upcalls())
	if err != nil {
		return err
	}
	delete(i.unpaired, k.token)
	k.inner = inner
	k.outer.PostFirst(soft.Greeting(soft.OpPair, peer))
	k.bindPaired(k.outer)
	return nil
}

// bindPaired hides the transport's own admission, as a Request may have been made
// before there was a transport to make it, and must not overtake the pairing.
func (k *link) bindPaired(outer *soft.Endpoint) {
	k.inner.Request, k.inner.Accept, k.inner.Reject, k.inner.Notify, k.inner.Disconnect = nil, nil, nil, nil, nil
	k.bind(outer)
}

// acceptByAddress holds an endpoint back only if one from NewEndpoint may be
// waiting for it.
func (i *iface) acceptByAddress(ep uct.EndpointOps) uct.Upcalls {
	k := &link{iface: i, inner: ep}
	if len(i.unpaired) == 0 {
		k.announce(i.accept)
		return k.upcalls()
	}
	if i.held.Len() == maxHeld {
		i.held.Front().drop()
	}
	i.held.PushBack(&k.inHeld, k)
	return k.upcalls()
}

// pair joins a held endpoint to the one that its first message names.
func (k *link) pair(payload []byte) {
	var waiting *link
	if len(payload) == soft.HeadSize {
		waiting = k.iface.unpaired[soft.Parse(soft.OpPair, 0, payload).Key]
	}
	if waiting == nil || waiting.outer.Ended() {
		k.drop()
		return
	}
	delete(k.iface.unpaired, waiting.token)
	k.bindPaired(waiting.outer)
	k.outer.Handle(soft.OpHello, 0, payload) // for its versions
}

func (k *link) drop() {
	k.iface.held.Remove(&k.inHeld)
	_ = k.inner.Close() // the owner never saw it
}
