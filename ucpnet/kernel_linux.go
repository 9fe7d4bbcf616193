package ucpnet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// This file asks the kernel what it would do with a TCP connection, without making one.

var native = binary.NativeEndian

func familyOf(ip netip.Addr) byte {
	if ip.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

// ask makes one netlink request. The kernel has answered by the time it is sent.
func ask(protocol int, kind uint16, body []byte, least int) (*syscall.NetlinkMessage, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return nil, os.NewSyscallError("netlink", err)
	}
	defer unix.Close(fd)
	request := make([]byte, unix.SizeofNlMsghdr, unix.SizeofNlMsghdr+len(body))
	native.PutUint32(request, uint32(cap(request)))
	native.PutUint16(request[4:], kind)
	native.PutUint16(request[6:], unix.NLM_F_REQUEST)
	reply, n := make([]byte, 4096), 0
	if _, err = unix.Write(fd, append(request, body...)); err == nil {
		n, _, err = unix.Recvfrom(fd, reply, unix.MSG_DONTWAIT)
	}
	if err != nil {
		return nil, os.NewSyscallError("netlink", err)
	}
	messages, err := syscall.ParseNetlinkMessage(reply[:n])
	switch {
	case err != nil || len(messages) == 0 || len(messages[0].Data) < 4:
	case messages[0].Header.Type == unix.NLMSG_ERROR:
		return nil, unix.Errno(-int32(native.Uint32(messages[0].Data)))
	case len(messages[0].Data) >= least:
		return &messages[0], nil
	}
	return nil, errors.New("netlink: the answer is malformed")
}

// sourceWithinHost returns the address that a connection to ip would come from, if ip is one of
// this network namespace's own.
func sourceWithinHost(ip netip.Addr) (netip.Addr, error) {
	if !ip.IsValid() || ip.Zone() != "" {
		return ip, errors.New("an address with a zone has no fast path")
	}
	body := make([]byte, unix.SizeofRtMsg) // and one attribute
	body[0], body[1] = familyOf(ip), byte(ip.BitLen())
	body = native.AppendUint16(body, uint16(unix.SizeofRtAttr+ip.BitLen()/8))
	body = append(native.AppendUint16(body, unix.RTA_DST), ip.AsSlice()...)
	route, err := ask(unix.NETLINK_ROUTE, unix.RTM_GETROUTE, body, unix.SizeofRtMsg)
	if err != nil {
		return ip, fmt.Errorf("find the route to %v: %w", ip, err)
	}
	const typeAt = 7
	if route.Data[typeAt] != unix.RTN_LOCAL {
		return ip, errUnnamed
	}
	attributes, err := syscall.ParseNetlinkRouteAttr(route)
	for _, a := range attributes {
		if source, ok := netip.AddrFromSlice(a.Value); ok && a.Attr.Type == unix.RTA_PREFSRC {
			return source, nil
		}
	}
	return ip, err
}

// socketID names a socket and its owner.
type socketID struct {
	inode uint64
	uid   uint32
}

// Places in struct inet_diag_req_v2 and struct inet_diag_msg.
const (
	diagRequestSize, diagStatesAt, diagPortsAt, diagAddrsAt, diagCookieAt = 56, 4, 8, 12, 48
	diagAnswerSize, diagStateAt, diagUIDAt, diagInodeAt                   = 72, 1, 64, 68
)

// listenerFor returns the socket that would accept a connection between those addresses, chosen
// as for a real one among wildcards, address families and sockets that share a port.
func listenerFor(from, to netip.AddrPort) (socketID, error) {
	body := make([]byte, diagRequestSize)
	body[0], body[1] = familyOf(to.Addr()), unix.IPPROTO_TCP
	native.PutUint32(body[diagStatesAt:], 1<<unix.BPF_TCP_LISTEN)
	for k, end := range []netip.AddrPort{to, from} {
		binary.BigEndian.PutUint16(body[diagPortsAt+2*k:], end.Port())
		copy(body[diagAddrsAt+16*k:], end.Addr().AsSlice())
	}
	native.PutUint64(body[diagCookieAt:], ^uint64(0)) // any
	socket, err := ask(unix.NETLINK_SOCK_DIAG, unix.SOCK_DIAG_BY_FAMILY, body, diagAnswerSize)
	if err == nil && socket.Data[diagStateAt] != unix.BPF_TCP_LISTEN {
		err = unix.EADDRINUSE
	}
	if err != nil {
		return socketID{}, fmt.Errorf("sock_diag shows no listener at %v: %w", to, err)
	}
	return socketID{uint64(native.Uint32(socket.Data[diagInodeAt:])), native.Uint32(socket.Data[diagUIDAt:])}, nil
}

// answerFromAddressAsked has each datagram come with a control message that, sent back with the
// answer, makes that leave from the same address.
func answerFromAddressAsked(c *net.UDPConn) {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if unix.SetsockoptInt(int(fd), unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO, 1) != nil {
				_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_PKTINFO, 1)
			}
		})
	}
}

// byRoute edits such a message so that the routing table picks the answer's device, as it does for
// TCP. Over IPv4 the kernel would use the question's, even if no route leads back through that.
func byRoute(control []byte, to netip.Addr) []byte {
	if to = to.Unmap(); !to.Is4() || to.IsLinkLocalUnicast() || len(control) < unix.SizeofCmsghdr {
		return control
	}
	// The index begins struct in_pktinfo, and follows the address in struct in6_pktinfo.
	switch header, info, _, err := unix.ParseOneSocketControlMessage(control); {
	case err != nil:
	case header.Level == unix.IPPROTO_IP && header.Type == unix.IP_PKTINFO && len(info) == unix.SizeofInet4Pktinfo:
		clear(info[:4])
	case header.Level == unix.IPPROTO_IPV6 && header.Type == unix.IPV6_PKTINFO && len(info) == unix.SizeofInet6Pktinfo:
		clear(info[net.IPv6len:])
	}
	return control
}

// sharingPortLike makes sockets that have SO_REUSEPORT if tcp has.
func sharingPortLike(tcp *net.TCPListener) *net.ListenConfig {
	var on int
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { on, _ = unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT) })
	}
	// If that does not take, the bind says so.
	return &net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, on) })
	}}
}
