// Package cpu holds the few processor instructions that the data path needs and
// Go does not offer. Each has a portable twin.
package cpu

import (
	"encoding/binary"
	"unsafe"
)

// Copy is the built-in copy for slices that do not overlap, tuned for message
// payloads: word moves for the smallest, vector moves for the large.
func Copy(dst, src []byte) int {
	n := min(len(dst), len(src))
	switch {
	case n >= 8 && n <= 16:
		first, last := binary.NativeEndian.Uint64(src), binary.NativeEndian.Uint64(src[n-8:])
		binary.NativeEndian.PutUint64(dst, first)
		binary.NativeEndian.PutUint64(dst[n-8:], last)
	case n >= wideMin && hasWide:
		copyWide(unsafe.SliceData(dst), unsafe.SliceData(src), n)
	default:
		copy(dst, src)
	}
	return n
}

// wideMin is the least that copyWide takes.
const wideMin = 512
