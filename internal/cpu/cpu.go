// Package cpu holds the few processor instructions that the data path needs and
// Go does not offer. Each has a portable twin.
package cpu

import "unsafe"

// Copy is the built-in copy for slices that do not overlap, with vector moves for
// large ones.
func Copy(dst, src []byte) int {
	if n := min(len(dst), len(src)); n >= wideMin && hasWide {
		copyWide(unsafe.SliceData(dst), unsafe.SliceData(src), n)
		return n
	}
	return copy(dst, src)
}

// CopyWords copies src to dst without a call if it has 8 to 16 bytes and fits,
// and reports whether it did. A single word is stored once.
func CopyWords(dst, src []byte) bool {
	last := len(src) - 8
	if uint(last) > 8 || len(dst) < len(src) {
		return false
	}
	d, s := unsafe.Pointer(unsafe.SliceData(dst)), unsafe.Pointer(unsafe.SliceData(src))
	*(*[8]byte)(d) = *(*[8]byte)(s)
	if last > 0 {
		*(*[8]byte)(unsafe.Add(d, last)) = *(*[8]byte)(unsafe.Add(s, last))
	}
	return true
}

// wideMin is the least that copyWide takes.
const wideMin = 512
