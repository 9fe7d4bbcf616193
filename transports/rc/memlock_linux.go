package rc

import (
	"errors"
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/cure"
	"github.com/weft/weft/transports/rc/internal/verbs"
)

// minLocked is about what the queues and buffers of a first connection lock.
const minLocked = 2 << 20

// lockLimit returns RLIMIT_MEMLOCK, which a privileged process may exceed.
func lockLimit() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil {
		return math.MaxInt
	}
	return int(min(limit.Cur, math.MaxInt))
}

// blameLimit names the memlock limit if that may be why a device refused what needs
// size more bytes locked.
func blameLimit(err error, size int) error {
	limit := lockLimit()
	if limit == math.MaxInt || !errors.Is(err, unix.ENOMEM) && (limit > 0 || !errors.Is(err, unix.EPERM)) {
		return err
	}
	return cure.With(fmt.Errorf("%d KiB more must be locked, and the memlock limit (ulimit -l) is %d KiB in all: %w", (size+1023)>>10, limit>>10, err),
		"raise it: ulimit -l unlimited (systemd: LimitMEMLOCK=infinity; Docker: --ulimit memlock=-1)")
}

func register(pd *verbs.PD, b []byte, access verbs.Access) (*verbs.MR, error) {
	mr, err := pd.Register(b, access)
	if err != nil {
		return nil, blameLimit(err, len(b))
	}
	return mr, nil
}

// slab is registered memory of the transport's own.
type slab struct {
	bytes []byte
	mr    *verbs.MR
}

func newSlab(pd *verbs.PD, size int, access verbs.Access) (slab, error) {
	b, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return slab{}, os.NewSyscallError("mmap", err)
	}
	// On older kernels, a fork would leave the device with the child's pages.
	_ = unix.Madvise(b, unix.MADV_DONTFORK)
	mr, err := register(pd, b, access)
	if err != nil {
		return slab{}, errors.Join(err, unix.Munmap(b))
	}
	return slab{b, mr}, nil
}

// free does nothing to the zero slab.
func (s slab) free() error {
	if s.mr == nil {
		return nil
	}
	return errors.Join(s.mr.Close(), unix.Munmap(s.bytes))
}
