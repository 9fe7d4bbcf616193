package ucpnet

import (
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/ucp"
)

func TestFastPathIsFoundByAnyAddressOfTheServer(t *testing.T) {
	inNewNetwork(t, func(t *testing.T) {
		ip(t, "address", "add", "192.0.2.1/24", "dev", "lo")
		for bound, hosts := range map[string][]string{
			"":          {"127.0.0.1", "127.0.0.9", "[::1]", "localhost", "", "0.0.0.0", "192.0.2.1", "[::ffff:127.0.0.1]"},
			"0.0.0.0":   {"127.0.0.1", "localhost"},
			"192.0.2.1": {"192.0.2.1"},
			"[::1]":     {"[::1]"},
		} {
			l := listenAt(t, ListenConfig{}, bound+":0")
			for _, host := range hosts {
				address := fmt.Sprint(host, ":", addrPortOf(l.Addr()).Port())
				client, server := dial(t, Dialer{}, address), accept(t, l)
				require.Equal(t, "self", client.Path().String(), "%q from %q", bound, host)

				socket, err := net.Dial("tcp", address)
				require.NoError(t, err)
				accepted := accept(t, l)
				require.Equal(t, addrPortOf(accepted.LocalAddr()), addrPortOf(server.LocalAddr()), address)
				require.Equal(t, addrPortOf(accepted.RemoteAddr()).Addr(), addrPortOf(server.RemoteAddr()).Addr(), address)
				require.NoError(t, socket.Close())
			}
		}
	})
}

func TestServersOnOnePortNumberAreKeptApart(t *testing.T) {
	inNewNetwork(t, func(t *testing.T) {
		fast, plain := listenAt(t, ListenConfig{}, "127.0.0.1:7000"), plainListener(t, "127.0.0.2:7000")
		requireCarries(t, dial(t, Dialer{}, "127.0.0.2:7000"), accept(t, plain), []byte("plain"))
		requireCarries(t, dial(t, Dialer{}, "127.0.0.1:7000"), accept(t, fast), []byte("fast"))
		require.ErrorIs(t, errOf(Dial("tcp", "127.0.0.3:7000")), unix.ECONNREFUSED)
	})
}

// The impostor has the server's user, the door's name and a working fast path. Only the last case
// has the server's socket too, which shows that nothing else turned the others away.
func TestOnlyTheHolderOfThePortIsBelieved(t *testing.T) {
	for name, believed := range map[string]bool{"no proof": false, "another socket": false, "a file": false, "the socket": true} {
		t.Run(name, func(t *testing.T) {
			leaktest.Check(t)
			server := plainListener(t, anyPort)
			own, inode, err := proofOf(server)
			require.NoError(t, err)
			defer unix.Close(own)
			other, _, err := proofOf(plainListener(t, anyPort))
			require.NoError(t, err)
			defer unix.Close(other)
			rights := map[string][]byte{"another socket": unix.UnixRights(other), "a file": unix.UnixRights(2), "the socket": unix.UnixRights(own)}

			lure, err := newWorker(t, ucp.Config{}).ListenByTicket()
			require.NoError(t, err)
			door, err := net.ListenUnix("unixpacket", doorOf(inode))
			require.NoError(t, err)
			answered := start(func() error {
				answerDoor(door, append([]byte{version}, lure.Ticket()...), rights[name])
				return nil
			})
			defer func() { _, _ = door.Close(), answered() }()

			client := dial(t, Dialer{}, server.Addr().String())
			if believed {
				require.Equal(t, "shm", client.Path().String())
				return
			}
			require.ErrorIs(t, client.Path().Reason, errImpostor)
			requireCarries(t, client, accept(t, server), []byte("secret"))
		})
	}
}

func TestClientCannotClaimAnAddress(t *testing.T) {
	leaktest.Check(t)
	l := listen(t, ListenConfig{})
	to := addrPortOf(l.Addr())
	port, from, err := reservePort(to.Addr())
	require.NoError(t, err)
	defer unix.Close(port)
	ticket, err := knock(t.Context(), from, to, port)
	require.NoError(t, err)
	w := newWorker(t, ucp.Config{})
	for refusal, payload := range map[string][]byte{
		"privileged":      greeting{to, netip.AddrPortFrom(from.Addr(), 22)}.bytes(),
		"would come from": greeting{to, netip.MustParseAddrPort("192.0.2.1:5000")}.bytes(),
		"is not at":       greeting{from, from}.bytes(),
		"no greeting":     nil,
	} {
		require.ErrorContains(t, errOf(w.DialWith(t.Context(), ticket, ucp.DialOptions{Payload: payload})), refusal)
	}
}

func TestBacklogOutlastsALackOfDescriptors(t *testing.T) {
	inNewNetwork(t, func(t *testing.T) { // for a process of its own
		l := listen(t, ListenConfig{})
		var clients []*Conn
		for range 4 {
			clients = append(clients, dial(t, Dialer{}, l.Addr().String()))
		}
		var limit unix.Rlimit
		require.NoError(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
		require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max}))
		defer func() { require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }()
		for range clients {
			require.NoError(t, write(accept(t, l), []byte{1}))
		}
		for _, c := range clients {
			require.NoError(t, errOf(c.Read(make([]byte, 1))))
		}
	})
}

func TestServerIsNotBlamedForALackOfDescriptors(t *testing.T) {
	inNewNetwork(t, func(t *testing.T) { // for a process of its own
		server := plainListener(t, anyPort)
		proof, inode, err := proofOf(server)
		require.NoError(t, err)
		defer unix.Close(proof)
		door, err := net.ListenUnix("unixpacket", doorOf(inode))
		require.NoError(t, err)
		defer door.Close()
		to := addrPortOf(server.Addr())
		port, from, err := reservePort(to.Addr())
		require.NoError(t, err)
		defer unix.Close(port)

		knocked := start(func() error { return errOf(knock(t.Context(), from, to, port)) })
		c, err := door.AcceptUnix()
		require.NoError(t, err)
		defer c.Close()
		var limit unix.Rlimit
		require.NoError(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
		require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max}))
		defer func() { require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }()
		_, _, err = c.WriteMsgUnix([]byte{version}, unix.UnixRights(proof), nil)
		require.NoError(t, err)
		require.ErrorIs(t, knocked(), errProofLost)
	})
}

func TestListenersCanShareAPort(t *testing.T) {
	inNewNetwork(t, func(t *testing.T) {
		withPatientBeacons(t)
		lc := ListenConfig{Worker: newWorker(t, ucp.Config{Allow: "tcp"}), Networks: loopbackNetworks}
		lc.Net.Control = func(_, _ string, raw syscall.RawConn) error {
			return raw.Control(func(fd uintptr) { check(unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)) })
		}
		old, l := listenAt(t, lc, "127.0.0.1:7000"), listenAt(t, lc, "127.0.0.1:7000")
		require.NoError(t, old.Close())
		client := dial(t, Dialer{Networks: loopbackNetworks}, "127.0.0.1:7000")
		require.Equal(t, "tcp", client.Path().String())
		requireCarries(t, client, accept(t, l), []byte("hello"))
	})
}
