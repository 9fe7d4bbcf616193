package shm

import (
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/cure"
	"github.com/weft/weft/internal/memfd"
	"github.com/weft/weft/uct"
)

func (i *iface) reachable(addr []byte) error {
	a, err := parseAddress(addr)
	// Some containers fake the host's identity, so a shared directory overrules it.
	if err == nil && a.host.Foreign() && !i.dir.set() {
		return errors.New("shm: the peer is on another host")
	}
	return err
}

// connect does not wait for the peer: the rings take messages from the start,
// and a refusal arrives as a failure.
func (i *iface) connect(addr []byte, up uct.Upcalls) (uct.EndpointOps, error) {
	if i.closed {
		return uct.EndpointOps{}, fmt.Errorf("shm: %w", net.ErrClosed)
	}
	a, err := parseAddress(addr)
	if err != nil {
		return uct.EndpointOps{}, err
	}
	socket, err := i.dialDoor(a)
	if err != nil {
		return uct.EndpointOps{}, fmt.Errorf("shm: %w", err)
	}
	e, err := i.offerSegment(socket, a)
	if err != nil {
		i.janitor.close(socket)
		return uct.EndpointOps{}, fmt.Errorf("shm: %w", err)
	}
	e.reportTo(up)
	return e.ops(), nil
}

func (i *iface) dialDoor(a address) (int, error) {
	socket, err := newSocket()
	if err != nil {
		return -1, err
	}
	// In any network namespace but the door's, its abstract name is free for a stranger to take.
	elsewhere := a.network.differs(networkOf(socket))
	if i.dir.set() && a.unfiled == 0 {
		if err = connectSocket(socket, i.dir.path(a.fileName())); err == nil {
			return socket, nil
		}
	}
	if !elsewhere {
		if err = connectSocket(socket, "@"+a.socketName()); err == nil {
			return socket, nil
		}
	}
	discard(socket)
	return -1, explainAbsence(a, elsewhere, err)
}

// explainAbsence says why a's door was not reached. err is nil if there was no way to try.
func explainAbsence(a address, elsewhere bool, err error) error {
	share := "set " + dirVariable + " at both ends to a directory that they share"
	switch {
	case elsewhere && a.unfiled != 0:
		return cure.With(fmt.Errorf("the peer is in another network namespace, and cannot listen in its %s: %w", dirVariable, a.unfiled),
			"let the peer make files in that directory")
	case err == nil:
		return cure.With(fmt.Errorf("the peer is in another network namespace, and %s is not set", dirVariable), share)
	case errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, unix.ENOENT):
		return cure.With(fmt.Errorf("the peer is gone, or in another network namespace and shares no %s: %w", dirVariable, err), share)
	case errors.Is(err, unix.EAGAIN): // unlike TCP, a Unix socket does not try again
		return cure.With(fmt.Errorf("too many connections wait for the peer to accept them: %w", err),
			"dial fewer at once, or raise net.core.somaxconn to 4096")
	}
	return err
}

func (i *iface) offerSegment(socket int, to address) (*endpoint, error) {
	seg, fd, err := memfd.Create(segmentSize, true)
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.ENOSYS) {
		return nil, cure.With(err, "allow memfd_create in the sandbox")
	} else if err != nil {
		return nil, err
	}
	defer discard(fd)
	if err := send(socket, to.hello(), unix.UnixRights(fd)); err != nil {
		memfd.Unmap(seg)
		return nil, os.NewSyscallError("sendmsg", err)
	}
	return i.newEndpoint(socket, seg, true)
}

func (i *iface) takeSegment(socket, fd int) (*endpoint, error) {
	seg, err := memfd.Map(fd, segmentSize, true)
	if err != nil {
		return nil, err
	}
	return i.newEndpoint(socket, seg, false)
}

func newSocket() (int, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	return fd, os.NewSyscallError("socket", err)
}

func dialSocket(path string) (int, error) {
	fd, err := newSocket()
	if err != nil {
		return -1, err
	}
	if err := connectSocket(fd, path); err != nil {
		discard(fd)
		return -1, err
	}
	return fd, nil
}

func connectSocket(fd int, path string) error {
	return os.NewSyscallError("connect", unix.Connect(fd, &unix.SockaddrUnix{Name: path}))
}

// shortage reports whether err is a want of descriptors or memory, which may pass.
func shortage(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM) || errors.Is(err, unix.ENOBUFS)
}

func listenSocket(path string) (int, error) {
	fd, err := newSocket()
	if err != nil {
		return -1, err
	}
	err = os.NewSyscallError("bind", unix.Bind(fd, &unix.SockaddrUnix{Name: path}))
	if err == nil {
		err = os.NewSyscallError("listen", unix.Listen(fd, unix.SOMAXCONN))
	}
	if err != nil {
		discard(fd)
		return -1, err
	}
	return fd, nil
}

func send(socket int, packet, control []byte) error {
	return unix.Sendmsg(socket, packet, control, nil, unix.MSG_NOSIGNAL)
}
