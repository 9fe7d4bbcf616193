package shm

import (
	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/memfd"
	"github.com/weft/weft/internal/ring"
)

// A segment is the dialer's outgoing ring, then its incoming one. Pages take
// memory only once they are touched.
type segment []byte

const segmentSize = 2 * ring.Size

func (s segment) rings(dialed bool) (in, out []byte) {
	if dialed {
		return s[ring.Size:], s[:ring.Size]
	}
	return s[:ring.Size], s[ring.Size:]
}

func (s segment) unmap() { memfd.Unmap(s) }

// discard closes a descriptor through which nothing can be lost.
func discard(fd int) { _ = unix.Close(fd) }
