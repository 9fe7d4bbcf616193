package shm

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/ring"
	"github.com/weft/weft/uct"
)

// A segment is the dialer's outgoing ring, then its incoming one. Pages take
// memory only once they are touched.
const (
	segmentSize = 2 * ring.Size
	seals       = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL
)

type segment []byte

// createSegment returns the descriptor of a new, sealed segment.
func createSegment() (int, error) {
	fd, err := unix.MemfdCreate("weft", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return -1, os.NewSyscallError("memfd_create", err)
	}
	err = os.NewSyscallError("ftruncate", unix.Ftruncate(fd, int64(segmentSize)))
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals)
		err = os.NewSyscallError("seal segment", err)
	}
	if err != nil {
		discard(fd)
		return -1, err
	}
	return fd, nil
}

// mapSegment maps fd, once sure that no access to it can fault: it is ordinary
// memory, of the right size, and cannot shrink.
func mapSegment(fd int) (segment, error) {
	has, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	if err != nil || has&seals != seals {
		return nil, fmt.Errorf("segment is not a sealed memfd: %w", uct.ErrProtocol)
	}
	var fs unix.Statfs_t
	if err := unix.Fstatfs(fd, &fs); err != nil {
		return nil, os.NewSyscallError("fstatfs", err)
	}
	if fs.Type != unix.TMPFS_MAGIC {
		return nil, fmt.Errorf("segment is not of ordinary pages: %w", uct.ErrProtocol)
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return nil, os.NewSyscallError("fstat", err)
	}
	if st.Size != int64(segmentSize) {
		return nil, fmt.Errorf("segment has %d bytes, not %d: %w", st.Size, segmentSize, uct.ErrProtocol)
	}
	mem, err := unix.Mmap(fd, 0, segmentSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return mem, os.NewSyscallError("mmap", err)
}

func (s segment) rings(dialed bool) (in, out []byte) {
	if dialed {
		return s[ring.Size:], s[:ring.Size]
	}
	return s[:ring.Size], s[ring.Size:]
}

func (s segment) unmap() { _ = unix.Munmap(s) } // cannot fail for a whole mapping

// discard closes a descriptor through which nothing can be lost.
func discard(fd int) { _ = unix.Close(fd) }
