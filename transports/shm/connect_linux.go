package shm

import (
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"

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
	socket, err := dialSocket("@" + a.socketName())
	if err != nil && i.dir.set() {
		socket, err = dialSocket(i.dir.path(a.socketName()))
	}
	if errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, unix.ENOENT) {
		err = fmt.Errorf("the peer is gone, or in another network namespace and shares no %s: %w", dirVariable, err)
	}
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

func (i *iface) offerSegment(socket int, to address) (*endpoint, error) {
	seg, fd, err := memfd.Create(segmentSize, true)
	if err != nil {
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
	if err := unix.Connect(fd, &unix.SockaddrUnix{Name: path}); err != nil {
		discard(fd)
		return -1, os.NewSyscallError("connect", err)
	}
	return fd, nil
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
