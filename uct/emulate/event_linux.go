package emulate

import (
	"os"

	"golang.org/x/sys/unix"
)

// event is a descriptor that is readable from set until reset.
type event struct {
	fd    int
	count [8]byte
}

func newEvent() (*event, error) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, os.NewSyscallError("eventfd", err)
	}
	return &event{fd: fd}, nil
}

func (e *event) descriptor() int { return e.fd }

// Neither can fail other than by having been done already.

func (e *event) set() {
	e.count = [8]byte{1}
	_, _ = unix.Write(e.fd, e.count[:])
}

func (e *event) reset() { _, _ = unix.Read(e.fd, e.count[:]) }

func (e *event) close() error { return os.NewSyscallError("close", unix.Close(e.fd)) }
