package verbs

import (
	"runtime"
	"sync"
	"unsafe"

	"github.com/weft/weft/internal/footprint"
)

// PD is a protection domain: its queue pairs reach only its memory.
type PD struct {
	device *Device
	handle uintptr
}

// NewPD returns an empty domain.
func (d *Device) NewPD() (*PD, error) {
	handle, err := allocPD.create(d.handle)
	if err != nil {
		return nil, err
	}
	return &PD{d, handle}, nil
}

// Close releases p, after all that was made from it.
func (p *PD) Close() error { return deallocPD.do(p.handle) }

// MR is memory that the device may use.
type MR struct {
	LocalKey, RemoteKey uint32

	handle uintptr
	size   int64
	pinner runtime.Pinner
}

// registered holds every open MR, so that the collector never reuses memory that a
// device can still write, even if its owner drops it without Close.
var registered sync.Map

// Register locks b, which is not empty, in memory until Close.
func (p *PD) Register(b []byte, access Access) (*MR, error) {
	m := &MR{size: int64(len(b))}
	m.pinner.Pin(&b[0])
	var err error
	if m.handle, err = regMR.create(p.handle, uintptr(Address(b)), uintptr(len(b)), uintptr(access)); err != nil {
		m.pinner.Unpin()
		return nil, err
	}
	keys := at[memoryRegion](m.handle)
	m.LocalKey, m.RemoteKey = keys.lkey, keys.rkey
	registered.Store(m, nil)
	footprint.Pinned.Add(m.size)
	return m, nil
}

// Close ends the device's access before it returns.
func (m *MR) Close() error {
	if err := deregMR.do(m.handle); err != nil {
		return err
	}
	m.pinner.Unpin()
	registered.Delete(m)
	footprint.Pinned.Add(-m.size)
	return nil
}

// Piece names b, which lies in m, for a request.
func (m *MR) Piece(b []byte) SGE { return SGE{Address(b), uint32(len(b)), m.LocalKey} }

// Address is where b begins, as requests name it.
func Address(b []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b)))) }
