package ucpnet

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/ucp"
)

// Between hosts, a listener has a beacon: a UDP socket at its own address and port number, which
// tells the port of its ucp listener. Nothing can be asked in the TCP connection itself, since a
// plain server would get the question.

// datagram is a question or an answer: a mark of eight bytes, the version, eight bytes that the
// answer repeats, and the port in two little-endian bytes, zero in a question. Both have one size,
// so a beacon amplifies nothing.
type datagram [19]byte

const (
	question, answer = "weftnet?", "weftnet!"
	nonceAt, portAt  = 9, 17
)

func newQuestion() (d datagram) {
	d[copy(d[:], question)] = version
	_, _ = rand.Read(d[nonceAt:portAt]) // it never fails
	return d
}

func (d datagram) answer(port uint16) datagram {
	d[copy(d[:], answer)] = version
	binary.LittleEndian.PutUint16(d[portAt:], port)
	return d
}

var errNoBeacon = errors.New("the fast path between hosts needs the port for UDP too")

func (l *listener) lightBeacon(named networks) error {
	own := addrPortOf(l.Addr())
	socket, err := sharingPortLike(l.tcp).ListenPacket(context.Background(), strings.Replace(l.network, "tcp", "udp", 1), l.Addr().String())
	if err != nil {
		return fmt.Errorf("%w: %w", errNoBeacon, err)
	}
	beacon := socket.(*net.UDPConn)
	l.ways = append(l.ways, beacon)
	fast, err := l.listenFast(netip.AddrPortFrom(own.Addr(), 0).String(), admission{locateRemote, named.check})
	if err != nil {
		return err
	}
	answerFromAddressAsked(beacon)
	l.running.Go(func() {
		label.UCPNet.Take()
		shine(beacon, named, addrPortOf(fast.Addr()).Port())
	})
	return nil
}

func locateRemote(peer ucp.Peer, g greeting) (local, remote netip.AddrPort) {
	return netip.AddrPortFrom(addrPortOf(peer.LocalAddr).Addr(), g.to.Port()), addrPortOf(peer.Addr)
}

func (n networks) check(_, remote netip.AddrPort) error {
	if !n.contain(remote.Addr()) {
		return fmt.Errorf("%v is in none of the server's named networks", remote.Addr())
	}
	return nil
}

// shine answers a stranger too, with no port, so that it need not wait.
func shine(beacon *net.UDPConn, named networks, port uint16) {
	b, control := make([]byte, len(datagram{})+1), make([]byte, 128)
	for {
		n, controlled, _, from, err := beacon.ReadMsgUDPAddrPort(b, control)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil || n != len(datagram{}) || string(b[:len(question)]) != question {
			continue
		}
		reply := datagram(b).answer(0)
		if named.contain(from.Addr()) {
			reply = reply.answer(port)
		}
		_, _, _ = beacon.WriteMsgUDPAddrPort(reply[:], byRoute(control[:controlled], from.Addr()), from) // it asks again
	}
}

// askings are the waits for an answer, each after a question.
var askings = []time.Duration{20 * time.Millisecond, 200 * time.Millisecond, time.Second}

var errNotOurNetwork = errors.New("this host is in none of the server's named networks")

// askBeacon returns the port of the ucp listener behind that address.
func askBeacon(to netip.AddrPort) (port uint16, err error) {
	c, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to))
	if err != nil {
		return 0, err
	}
	defer c.Close()
	asked, b := newQuestion(), make([]byte, len(datagram{})+1)
	for _, wait := range askings {
		if err = c.SetReadDeadline(time.Now().Add(wait)); err == nil {
			_, err = c.Write(asked[:])
		}
		for err == nil {
			var n int
			n, err = c.Read(b)
			if port := binary.LittleEndian.Uint16(b[portAt:]); n == len(asked) && datagram(b) == asked.answer(port) {
				if port == 0 {
					return 0, errNotOurNetwork
				}
				return port, nil
			}
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return 0, fmt.Errorf("the server offers no fast path to other hosts: %w", err)
}

func (a *attempt) dialRemote(ctx context.Context, to netip.AddrPort) (*Conn, error) {
	port, err := plainServers.ask(ctx, to)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	e, l, err := a.meet(ctx, netip.AddrPortFrom(to.Addr(), port).String(), greeting{to, to})
	switch {
	case err == nil:
		return newStream(e, e.Peer().LocalAddr, net.TCPAddrFromAddrPort(to), l.release), nil
	case errors.Is(err, context.Canceled) || errors.As(err, new(badSettings)):
	case time.Since(began) > time.Second: // as behind a firewall, and too dear to try often
		plainServers.note(to, err, afterFailure)
	default:
		plainServers.note(to, err, afterSilence)
	}
	return nil, err
}
