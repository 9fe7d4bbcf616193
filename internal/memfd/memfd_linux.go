package memfd

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/footprint"
)

const seals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL

// Create returns size zeroed bytes, and a descriptor with which others can map
// them: for reading only, unless writable is set. Reading only takes Linux 5.1.
func Create(size int, writable bool) (mem []byte, fd int, err error) {
	// Some kernels log a warning, or refuse, unless they are told whether it may be executed.
	const flags = unix.MFD_CLOEXEC | unix.MFD_ALLOW_SEALING
	if fd, err = unix.MemfdCreate("weft", flags|unix.MFD_NOEXEC_SEAL); err == unix.EINVAL { // before Linux 6.3
		fd, err = unix.MemfdCreate("weft", flags)
	}
	if err != nil {
		return nil, -1, os.NewSyscallError("memfd_create", err)
	}
	if err = os.NewSyscallError("ftruncate", unix.Ftruncate(fd, int64(size))); err == nil {
		mem, err = mmap(fd, size, true)
	}
	if err == nil {
		wanted := seals
		if !writable {
			wanted |= unix.F_SEAL_FUTURE_WRITE // unlike a read-only descriptor, this cannot be undone by reopening
		}
		if _, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, wanted); err != nil {
			Unmap(mem)
			err = os.NewSyscallError("seal segment", err)
		}
	}
	if err != nil {
		return nil, -1, errors.Join(err, unix.Close(fd))
	}
	return mem, fd, nil
}

// Anonymous returns size zeroed bytes that no other process can map. It needs no
// descriptor, and no limit on files applies to it.
func Anonymous(size int) ([]byte, error) {
	mem, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANONYMOUS)
	footprint.Mapped.Add(int64(len(mem)))
	return mem, os.NewSyscallError("mmap", err)
}

// Map maps a descriptor from a peer, once sure that no access to its size bytes
// can fault.
func Map(fd, size int, writable bool) ([]byte, error) {
	// This comes first: asking anything else of a stranger's file could block.
	has, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	if err != nil || has&seals != seals {
		return nil, errors.New("segment is not a sealed memfd")
	}
	var fs unix.Statfs_t
	if err := unix.Fstatfs(fd, &fs); err != nil {
		return nil, os.NewSyscallError("fstatfs", err)
	}
	if fs.Type != unix.TMPFS_MAGIC {
		return nil, errors.New("segment is not of ordinary pages")
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return nil, os.NewSyscallError("fstat", err)
	}
	if st.Size != int64(size) {
		return nil, fmt.Errorf("segment has %d bytes, not %d", st.Size, size)
	}
	return mmap(fd, size, writable)
}

func mmap(fd, size int, writable bool) ([]byte, error) {
	protection := unix.PROT_READ
	if writable {
		protection |= unix.PROT_WRITE
	}
	mem, err := unix.Mmap(fd, 0, size, protection, unix.MAP_SHARED)
	footprint.Mapped.Add(int64(len(mem)))
	return mem, os.NewSyscallError("mmap", err)
}

// Unmap releases what Create, Anonymous or Map returned.
func Unmap(mem []byte) {
	footprint.Mapped.Add(-int64(len(mem)))
	UnmapBlank(mem)
}

// UnmapBlank is Unmap after Blank.
func UnmapBlank(mem []byte) { _ = unix.Munmap(mem) } // cannot fail for a whole mapping

// CanBlank reports whether Blank is safe. Under strict accounting it could leave a hole.
var CanBlank = sync.OnceValue(func() bool {
	mode, err := os.ReadFile("/proc/sys/vm/overcommit_memory")
	return err == nil && !bytes.HasPrefix(mode, []byte("2"))
})

// Blank puts private zeros in the place of what Map returned, so that no access to it ever faults.
// If a limit forbids that, mem stays as it is. Either way UnmapBlank is to follow.
func Blank(mem []byte) {
	footprint.Mapped.Add(-int64(len(mem)))
	_, _ = unix.MmapPtr(-1, 0, unsafe.Pointer(&mem[0]), uintptr(len(mem)), unix.PROT_READ|unix.PROT_WRITE,
		unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE|unix.MAP_FIXED)
}
