package peermem

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const wordSize = 8

// Read fills dst, which is not empty, from an address of process pid, and then returns the word
// at witness. A read that stops short gives EFAULT.
func Read(pid int, dst []byte, address, witness uint64) (word uint64, errno unix.Errno) {
	local := [...]unix.Iovec{{Base: &dst[0]}, {Base: (*byte)(unsafe.Pointer(&word))}}
	local[0].SetLen(len(dst))
	local[1].SetLen(wordSize)
	remote := [...]unix.RemoteIovec{{Base: uintptr(address), Len: len(dst)}, {Base: uintptr(witness), Len: wordSize}}
	// It is as brief as a copy, so the scheduler is not told.
	n, _, errno := unix.RawSyscall6(unix.SYS_PROCESS_VM_READV, uintptr(pid),
		uintptr(unsafe.Pointer(&local)), uintptr(len(local)), uintptr(unsafe.Pointer(&remote)), uintptr(len(remote)), 0)
	if errno == 0 && int(n) != len(dst)+wordSize {
		errno = unix.EFAULT
	}
	return word, errno
}

// addressOf is where a word lies, which must be pinned for that to last.
func addressOf(word *uint64) uint64 { return uint64(uintptr(unsafe.Pointer(word))) }
