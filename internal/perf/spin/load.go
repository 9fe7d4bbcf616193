package spin

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"
)

// These read memory that a peer writes. They pair with the fence or the atomic
// instruction that it writes with. region must begin and end at multiples of 8.

// Word returns the first word of region, which has 4 or 8 bytes.
func Word(region []byte, width int) uint64 {
	first := unsafe.Pointer(&region[:8][0])
	if width == 4 {
		return uint64(atomic.LoadUint32((*uint32)(first)))
	}
	return atomic.LoadUint64((*uint64)(first))
}

// Byte returns region[offset].
func Byte(region []byte, offset int) byte {
	var word [4]byte
	binary.NativeEndian.PutUint32(word[:], atomic.LoadUint32((*uint32)(unsafe.Pointer(&region[offset&^3]))))
	return word[offset&3]
}
