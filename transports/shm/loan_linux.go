package shm

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/limit"
	"github.com/weft/weft/internal/peermem"
	"github.com/weft/weft/internal/ring"
	"github.com/weft/weft/uct"
)

// minLoan is the size below which a system call costs more than a second copy.
const minLoan = 32 << 10

// peerMemory is the memory of the process at the other end of a socket.
type peerMemory struct {
	socket   int
	pid      int
	fallback func(reason string)
}

// refused is for a failure, after which the ring asks no more.
func (m *peerMemory) refused() bool {
	m.fallback("no-single-copy")
	return false
}

// Readable admits only a process of this user and PID namespace. A read can take as long as the
// peer makes its own page faults take, and only such a peer could stop this process anyway. Nor
// can it gain by having its memory read with this process's privileges.
func (m *peerMemory) Readable() bool {
	peer, err := unix.GetsockoptUcred(m.socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil || peer.Pid <= 0 || int(peer.Uid) != os.Geteuid() {
		return m.refused()
	}
	m.pid = int(peer.Pid)
	own, err := os.Readlink("/proc/self/ns/pid")
	theirs, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", m.pid))
	return err == nil && own == theirs || m.refused()
}

func (m *peerMemory) Read(dst []byte, address, witness uint64) (word uint64, ok bool) {
	word, errno := peermem.Read(m.pid, dst, address, witness)
	return word, errno == 0 || m.refused()
}

func (e *endpoint) zcopyPays(size int) bool {
	return size >= minLoan && e.err == nil && e.out.WantsLoans()
}

func (e *endpoint) amZcopy(id am.ID, header uint64, iov []uct.Buffer, done *uct.Completion) error {
	size, err := limit.Buffers(name, iov, maxIov, ring.MaxPayload)
	switch {
	case err != nil:
		return err
	case len(iov) == 1 && e.zcopyPays(size):
		if !e.admits() || !e.holdBulk() || !e.out.Lend(id, header, iov[0].Data, done) {
			return e.refuse()
		}
		e.in.AllowPull(false)
		return uct.ErrInProgress
	}
	dst := e.reserve(size)
	if dst == nil {
		return e.refuse()
	}
	for _, piece := range iov {
		dst = dst[e.out.Fill(dst, piece.Data):]
	}
	e.out.Commit(id, header, size)
	return nil
}

func (e *endpoint) reclaim(done *uct.Completion) {
	if done != nil {
		e.out.Recall(done)
		e.cancelAttaches(done)
	}
}
