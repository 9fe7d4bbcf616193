package rc

import (
	"errors"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/transports/rc/internal/verbs"
	"github.com/weft/weft/uct"
)

// registration is a region as one device knows it. It ends when the region closes,
// and a region's memory stays in place until then, so it can never be stale. No other
// memory of the owner's is ever registered.
type registration struct {
	device *device
	region *uct.Region
	loan   uct.Loan
	number uint64 // names it to peers

	local           *verbs.MR // for this side's own operations
	tried, readOnly bool

	exposed *verbs.MR // for peers'
	holders map[*endpoint]struct{}
}

func (d *device) registrationOf(region *uct.Region) *registration {
	r := d.registrations[region]
	if r == nil {
		d.iface.regions++
		r = &registration{device: d, region: region, number: d.iface.regions, holders: make(map[*endpoint]struct{})}
		r.loan.Recall = r.end
		r.loan.Take(region)
		d.registrations[region] = r
	}
	return r
}

// lend fills pieces with the parts of iov that are not empty, and returns their
// number. It returns zero if they have to be copied instead.
func (d *device) lend(iov []uct.Buffer, pieces []verbs.SGE, written bool) (n int) {
	for _, part := range iov {
		if len(part.Data) == 0 {
			continue
		}
		region := d.iface.params.Memory.Covering(part.Data)
		if region == nil || n == len(pieces) {
			return 0
		}
		r := d.registrationOf(region)
		if !r.tried {
			r.registerLocally()
		}
		if r.local == nil || written && r.readOnly {
			return 0
		}
		pieces[n] = r.local.Piece(part.Data)
		n++
	}
	return n
}

func (r *registration) registerLocally() {
	pd, memory := r.device.local, r.region.Bytes()
	var err error
	r.tried = true
	if r.local, err = register(pd, memory, verbs.LocalWrite); errors.Is(err, unix.EFAULT) {
		r.readOnly = true // as a mapped file often is
		r.local, err = register(pd, memory, 0)
	}
	if err != nil {
		r.warn(err)
	}
}

func (r *registration) warn(err error) {
	r.device.iface.params.Fallback("unregistered")
	r.device.iface.params.Logger.Warn("region cannot be registered, so its data will be copied",
		zap.String("device", r.device.Name), zap.Int("bytes", len(r.region.Bytes())), zap.Error(err))
}

// expose returns how a peer's device reaches the region.
func (r *registration) expose() (grant, error) {
	d, memory := r.region.Describe(), r.region.Bytes()
	g := grant{Address: verbs.Address(memory), Size: d.Size, Access: uint8(d.Access)}
	var rights verbs.Access
	if d.Access&uct.RemoteRead != 0 {
		rights |= verbs.RemoteRead
	}
	if d.Access&uct.RemoteWrite != 0 {
		rights |= verbs.RemoteWrite | verbs.LocalWrite
	}
	if d.Access&uct.RemoteAtomic != 0 {
		rights |= r.device.atomicRight() | verbs.LocalWrite
	}
	if len(memory) == 0 || rights == 0 {
		return g, nil
	}
	if r.exposed == nil {
		var err error
		if r.exposed, err = register(r.device.exposed, memory, rights); err != nil {
			r.warn(err)
			return grant{}, err
		}
	}
	g.Key = r.exposed.RemoteKey
	return g, nil
}

func (d *device) atomicRight() verbs.Access {
	if d.Attr.Atomics == verbs.NoAtomics {
		return 0
	}
	return verbs.RemoteAtomic
}

// end stops every use of the region's memory before it returns.
func (r *registration) end() {
	d, i := r.device, r.device.iface
	r.loan.Return()
	delete(d.registrations, r.region)
	if r.exposed != nil {
		i.note("region was not deregistered", r.exposed.Close())
	}
	for e := range r.holders {
		e.revoke(r)
	}
	if r.local == nil {
		return
	}
	for e := i.endpoints.Front(); e != nil; e = e.inIface.Next() {
		if e.group != nil && e.group.device == d {
			e.release(r.local.LocalKey)
		}
	}
	i.note("region was not deregistered", r.local.Close())
	if i.due.Len() > 0 {
		i.resolver.ring() // closing a region is no call of the table, so the owner may sleep on
	}
}
