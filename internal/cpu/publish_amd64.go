//go:build !purego && !race

package cpu

import (
	"sync/atomic"
	"unsafe"
)

// Publish is p.Store(v), with private as scratch that no other core touches.
//
// An atomic store takes the cache line anew after the stores before it, and a
// reader that spins on that line makes it cross twice. A plain store, which x86
// keeps in order, goes with the others; the barrier then comes from private.
func Publish(p *atomic.Uint64, v uint64, private *atomic.Uint32) {
	*(*uint64)(unsafe.Pointer(p)) = v
	private.Store(0)
}
