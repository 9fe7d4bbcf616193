package uctperf

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/uct"
)

// sleeper waits in the kernel for an interface's descriptor, or for Wake.
type sleeper struct {
	mu    sync.Mutex // keeps wake from a descriptor that is being closed
	event int        // negative once it is closed
}

func newSleeper() (*sleeper, error) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, os.NewSyscallError("eventfd", err)
	}
	return &sleeper{event: fd}, nil
}

var one = [8]byte{1}

func (s *sleeper) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.event >= 0 {
		_, _ = unix.Write(s.event, one[:]) // it fails only if it is readable already
	}
}

// sleep may also return without cause, and does after maxSleep.
func (s *sleeper) sleep(iface *uct.IfaceOps) {
	fds := [2]unix.PollFd{{Fd: int32(s.event), Events: unix.POLLIN}, {Fd: -1, Events: unix.POLLIN}}
	if iface.EventFD != nil {
		fds[1].Fd = int32(iface.EventFD())
	}
	timeout := unix.NsecToTimespec(int64(maxSleep))
	if _, err := unix.Ppoll(fds[:], &timeout, nil); err == nil && fds[0].Revents != 0 {
		var count [8]byte
		_, _ = unix.Read(s.event, count[:]) // it fails only if it is not readable
	}
}

func (s *sleeper) close() error {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	fd := s.event
	s.event = -1
	return os.NewSyscallError("close", unix.Close(fd))
}
