package ucpnet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/ucp"
)

// On one host, a listener has a door: an abstract Unix socket that is named after the inode of its
// TCP socket. Whoever connects gets one packet, the version and then a ticket.
//
// Anyone can take such a name. So the packet comes with proof that its sender holds the TCP
// socket: an O_PATH descriptor of that, which allows nothing but fstat. The dialer asks the kernel
// which socket its connection would reach, and believes only that socket's owner, with that proof.

func doorOf(inode uint64) *net.UnixAddr {
	return &net.UnixAddr{Net: "unixpacket", Name: "@weft/net/" + strconv.FormatUint(inode, 10)}
}

// maxDoorPacket is more than any ticket takes.
const maxDoorPacket = 64 << 10

// openDoor does nothing if anything that it takes is missing. Clients then come by TCP.
func (l *listener) openDoor() {
	proof, inode, err := proofOf(l.tcp)
	if err != nil {
		return
	}
	fast, err := l.listenFast("", admission{locateLocal, checkLocal})
	var door *net.UnixListener
	if err == nil {
		door, err = net.ListenUnix("unixpacket", doorOf(inode))
	}
	if err != nil {
		_ = unix.Close(proof)
		return
	}
	l.ways = append(l.ways, door)
	packet := append([]byte{version}, fast.Ticket()...)
	l.running.Go(func() {
		label.UCPNet.Take()
		defer unix.Close(proof)
		answerDoor(door, packet, unix.UnixRights(proof))
	})
}

func proofOf(tcp *net.TCPListener) (proof int, inode uint64, err error) {
	raw, err := tcp.SyscallConn()
	if err != nil {
		return 0, 0, err
	}
	var stat unix.Stat_t
	var openErr error
	err = raw.Control(func(fd uintptr) {
		if openErr = unix.Fstat(int(fd), &stat); openErr == nil {
			proof, openErr = unix.Open(fmt.Sprint("/proc/self/fd/", fd), unix.O_PATH|unix.O_CLOEXEC, 0)
		}
	})
	return proof, stat.Ino, errors.Join(err, openErr)
}

func answerDoor(door *net.UnixListener, packet, rights []byte) {
	for {
		c, err := door.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // descriptors have run out
			time.Sleep(10 * time.Millisecond)
			continue
		}
		// A new socket has room, so this never waits. If it fails, the dialer goes by TCP.
		_, _, _ = c.WriteMsgUnix(packet, rights, nil)
		_ = c.Close()
	}
}

// firstUserPort is the lowest that says nothing of a client's privilege.
const firstUserPort = 1024

func locateLocal(_ ucp.Peer, g greeting) (local, remote netip.AddrPort) { return g.to, g.from }

// checkLocal takes the dialer's word for its port, but not for its address.
func checkLocal(local, remote netip.AddrPort) error {
	source, err := sourceWithinHost(local.Addr())
	switch {
	case err != nil:
		return err
	case remote.Addr() != source:
		return fmt.Errorf("a connection to %v would come from %v", local.Addr(), source)
	case remote.Port() < firstUserPort:
		return fmt.Errorf("port %d is privileged", remote.Port())
	}
	return nil
}

func (a *attempt) dialLocal(ctx context.Context, to netip.AddrPort) (*Conn, error) {
	source, err := sourceWithinHost(to.Addr())
	if err != nil {
		return nil, err
	}
	// This socket is never connected. It keeps the port that both ends report from other use.
	port, from, err := reservePort(source)
	if err != nil {
		return nil, err
	}
	var e *ucp.Endpoint
	var l *lease
	ticket, err := knock(ctx, from, to, port)
	if err == nil {
		e, l, err = a.meet(ctx, ticket, greeting{to, from})
	}
	if err != nil {
		_ = unix.Close(port)
		return nil, err
	}
	return newStream(e, net.TCPAddrFromAddrPort(from), net.TCPAddrFromAddrPort(to), func() {
		_ = unix.Close(port)
		l.release()
	}), nil
}

func reservePort(ip netip.Addr) (fd int, addr netip.AddrPort, err error) {
	var bound unix.Sockaddr = &unix.SockaddrInet6{Addr: ip.As16()}
	if ip.Is4() {
		bound = &unix.SockaddrInet4{Addr: ip.As4()}
	}
	if fd, err = unix.Socket(int(familyOf(ip)), unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0); err != nil {
		return 0, addr, os.NewSyscallError("socket", err)
	}
	if err = unix.Bind(fd, bound); err == nil {
		bound, err = unix.Getsockname(fd)
	}
	switch bound := bound.(type) {
	case *unix.SockaddrInet4:
		addr = netip.AddrPortFrom(ip, uint16(bound.Port))
	case *unix.SockaddrInet6:
		addr = netip.AddrPortFrom(ip, uint16(bound.Port))
	}
	if err != nil {
		_ = unix.Close(fd)
	}
	return fd, addr, os.NewSyscallError("bind", err)
}

var (
	errNoDoor   = errors.New("the server offers no fast path on this host")
	errImpostor = errors.New("a process that does not hold the server's port has offered its fast path")
	// The kernel drops a descriptor that it cannot install, and does not say why.
	errProofLost = errors.New("the server's proof was not received: descriptors have run out, or a security policy forbids it")
)

// knock returns the ticket of the server that a connection between those addresses would reach.
// sample is any socket, which shows the file system that they all belong to.
func knock(ctx context.Context, from, to netip.AddrPort, sample int) (ticket string, err error) {
	server, err := listenerFor(from, to)
	if err != nil {
		return "", err
	}
	door, err := net.DialUnix("unixpacket", nil, doorOf(server.inode))
	if errors.Is(err, unix.ECONNREFUSED) {
		return "", errNoDoor
	} else if err != nil { // such as a full backlog
		return "", fmt.Errorf("the server's fast path was not reached: %w", err)
	}
	defer door.Close()
	if uid, err := ownerOf(door); err != nil || uid != server.uid { // no stranger keeps us waiting
		return "", errImpostor
	}
	defer context.AfterFunc(ctx, func() { _ = door.Close() })()
	packet, control := make([]byte, maxDoorPacket), make([]byte, unix.CmsgSpace(4))
	n, controlled, flags, _, err := door.ReadMsgUnix(packet, control)
	if err != nil {
		return "", fmt.Errorf("the server's fast path gave no answer: %w", errors.Join(ctx.Err(), err))
	}
	switch {
	case flags&unix.MSG_CTRUNC != 0 && controlled == 0:
		return "", errProofLost
	case !server.isProvenBy(control[:controlled], sample):
		return "", errImpostor
	case n == 0 || packet[0] != version:
		return "", fmt.Errorf("the server's fast path is not of version %d", version)
	}
	return string(packet[1:n]), nil
}

func ownerOf(c *net.UnixConn) (uid uint32, err error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return 0, err
	}
	credentials := new(unix.Ucred)
	var askErr error
	err = raw.Control(func(fd uintptr) {
		credentials, askErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	if err := errors.Join(err, askErr); err != nil {
		return 0, err
	}
	return credentials.Uid, nil
}

// isProvenBy closes the descriptors in control, and reports whether one was of s.
func (s socketID) isProvenBy(control []byte, sample int) (proven bool) {
	messages, _ := unix.ParseSocketControlMessage(control) // the kernel wrote it
	for _, m := range messages {
		fds, _ := unix.ParseUnixRights(&m) // none, if it is of another kind
		for _, fd := range fds {
			var got, like unix.Stat_t
			proven = proven || unix.Fstat(fd, &got) == nil && unix.Fstat(sample, &like) == nil &&
				got.Dev == like.Dev && got.Ino == s.inode && got.Uid == s.uid
			_ = unix.Close(fd)
		}
	}
	return proven
}
