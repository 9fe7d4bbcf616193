package epoll

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// batch bounds the events of one Poll.
const batch = 64

// Set maps descriptors to the Ts that they belong to. It has one owner at a time.
type Set[T any] struct {
	fd      int
	members map[int32]*T
	events  [batch]unix.EpollEvent
}

// New returns an empty set.
func New[T any]() (*Set[T], error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	return &Set[T]{fd: fd, members: make(map[int32]*T)}, nil
}

// FD returns a descriptor that is readable while any member is ready.
func (s *Set[T]) FD() int { return s.fd }

// Watch adds fd to the set, or changes what it is watched for: always input and
// hang-up, and room to write if out is set.
func (s *Set[T]) Watch(fd int, owner *T, out bool) error {
	op, ev := unix.EPOLL_CTL_ADD, unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)}
	if s.members[ev.Fd] != nil {
		op = unix.EPOLL_CTL_MOD
	}
	if out {
		ev.Events |= unix.EPOLLOUT
	}
	if err := unix.EpollCtl(s.fd, op, fd, &ev); err != nil {
		return os.NewSyscallError("epoll_ctl", err)
	}
	s.members[ev.Fd] = owner
	return nil
}

// Forget removes fd, if it is in the set. It must precede closing fd, which a
// child between fork and exec would otherwise keep in the set.
func (s *Set[T]) Forget(fd int) {
	if s.members[int32(fd)] != nil {
		delete(s.members, int32(fd))
		_ = unix.EpollCtl(s.fd, unix.EPOLL_CTL_DEL, fd, nil) // cannot fail for a member
	}
}

// Poll calls visit for some of the ready members, and returns the sum of its
// results. visit may change the set. A member may be visited without cause.
func (s *Set[T]) Poll(visit func(*T) int) int {
	if len(s.members) == 0 {
		return 0
	}
	sum := 0
	for _, ev := range s.events[:Ready(s.fd, s.events[:])] {
		if owner := s.members[ev.Fd]; owner != nil {
			sum += visit(owner)
		}
	}
	return sum
}

// Close releases the set, but not its members.
func (s *Set[T]) Close() error {
	clear(s.members)
	return os.NewSyscallError("close", unix.Close(s.fd))
}

// Ready fills events from the epoll descriptor fd without waiting, and returns
// their number. It cannot block, so the scheduler is not told of the call.
func Ready(fd int, events []unix.EpollEvent) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(fd),
		uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}
