package ucpnet

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/ucp"
)

const lastWords = 3 << 20

func init() {
	// It writes to its one client, and then closes and exits, exits, or stays.
	roles["speak"] = func(args []string) {
		c, err := announce(anyPort).Accept()
		check(err)
		check(write(c, pattern(lastWords)))
		if args[0] == "close" {
			check(c.Close())
			return
		}
		check(errOf(io.Copy(io.Discard, os.Stdin)))
	}
	// It is another host, with a plain server at port 8000 beside its own.
	roles["host"] = func([]string) {
		check(exec.Command("ip", "link", "set", "lo", "up").Run())
		check(exec.Command("ip", "link", "set", "cable", "up").Run())
		for _, address := range []string{"192.0.2.2/24", "192.0.2.3/24", "203.0.113.2/24"} {
			check(exec.Command("ip", "address", "add", address, "dev", "cable").Run())
		}
		plain, err := net.Listen("tcp", ":8000")
		check(err)
		go tellAddresses(plain)
		tellAddresses(announce(":7000"))
	}
}

func announce(address string) net.Listener {
	l, err := Listen("tcp", address)
	check(err)
	fmt.Println(l.Addr())
	return l
}

func tellAddresses(l net.Listener) {
	for {
		c, err := l.Accept()
		check(err)
		check(errOf(fmt.Fprint(c, c.RemoteAddr(), " to ", c.LocalAddr())))
		check(c.Close())
	}
}

func TestWhatWasWrittenOutlivesAProcessThatCloses(t *testing.T) {
	leaktest.Check(t)
	server := spawn(t, 0, "speak", "close")
	c := dial(t, Dialer{}, server.begin(t))
	require.Equal(t, "shm", c.Path().String())
	require.NoError(t, server.Wait())
	got, err := io.ReadAll(c)
	require.NoError(t, err)
	requireSame(t, pattern(lastWords), got)
}

func TestKilledPeerResetsTheConnection(t *testing.T) {
	leaktest.Check(t)
	server := spawn(t, 0, "speak", "stay")
	c := dial(t, Dialer{}, server.begin(t))
	require.NoError(t, errOf(c.ReadFull(make([]byte, lastWords))))
	read := start(func() error { return errOf(c.Read(make([]byte, 1))) })
	written := start(func() error { return write(c, make([]byte, flood)) })
	require.NoError(t, server.Process.Kill())
	for _, err := range []error{read(), written()} {
		require.ErrorIs(t, err, unix.ECONNRESET)
		require.ErrorIs(t, err, ucp.ErrPeerLost)
	}
}

func TestBetweenHosts(t *testing.T) {
	inNewNetwork(t, func(t *testing.T) {
		withPatientBeacons(t)
		t.Setenv("WEFT_DEVICES", "cable")
		t.Setenv("WEFT_NETWORKS", "192.0.2.0/24")
		host := spawn(t, unix.CLONE_NEWNET, "host")
		ip(t, "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", strconv.Itoa(host.Process.Pid))
		ip(t, "address", "add", "192.0.2.1/24", "dev", "cable")
		ip(t, "address", "add", "203.0.113.1/24", "dev", "cable")
		ip(t, "link", "set", "cable", "up")
		host.begin(t)
		listenAt(t, ListenConfig{Networks: []netip.Prefix{}}, ":7000") // the same port here is not that server
		d := Dialer{Worker: newWorker(t, ucp.Config{})}
		for _, try := range []struct{ address, path string }{
			{"203.0.113.2:7000", Plain}, // and by its end, the cable is up
			{"192.0.2.2:7000", "tcp"},
			{"192.0.2.3:7000", "tcp"},
			{"192.0.2.2:8000", Plain},
		} {
			c := dial(t, d, try.address)
			require.Equal(t, try.path, c.Path().Transport, "%s: %v", try.address, c.Path())
			told, err := io.ReadAll(c)
			require.NoError(t, err)
			require.Equal(t, fmt.Sprint(c.LocalAddr(), " to ", try.address), string(told))
		}
	})
}
