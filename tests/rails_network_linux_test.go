package tests

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/testenv"
)

const threadNamespace = "/proc/thread-self/ns/net"

// railHost is a network namespace that a test has made. It has no name, and so ends with
// the test's process at the latest.
type railHost struct {
	t      *testing.T
	handle *os.File
}

func newRailHost(t *testing.T) railHost {
	t.Helper()
	for _, program := range []string{"ip", "tc"} {
		if _, err := exec.LookPath(program); err != nil {
			testenv.Lacks(t, fmt.Errorf("needs iproute2: %w", err))
		}
	}
	h := railHost{t: t}
	visitNamespace(t, func() {
		err := unix.Unshare(unix.CLONE_NEWNET)
		if err == unix.EPERM {
			testenv.Lacks(t, fmt.Errorf("needs root, to make network namespaces: %w", err))
		}
		require.NoError(t, err)
		h.handle, err = os.Open(threadNamespace)
		require.NoError(t, err)
	})
	t.Cleanup(func() { require.NoError(t, h.handle.Close()) })
	h.run("ip link set lo up")
	return h
}

// visitNamespace calls f, which may move its thread, and then brings the thread home.
func visitNamespace(t *testing.T, f func()) {
	t.Helper()
	runtime.LockOSThread()
	home, err := os.Open(threadNamespace)
	require.NoError(t, err)
	defer home.Close()
	before, err := os.Readlink(threadNamespace)
	require.NoError(t, err)
	defer func() {
		if now, _ := os.Readlink(threadNamespace); now != before {
			require.NoError(t, unix.Setns(int(home.Fd()), unix.CLONE_NEWNET)) // or the thread ends with t
		}
		runtime.UnlockOSThread()
	}()
	f()
}

// within calls f on a thread that is in h, as are the processes that f starts.
func (h railHost) within(f func()) {
	h.t.Helper()
	visitNamespace(h.t, func() {
		require.NoError(h.t, unix.Setns(int(h.handle.Fd()), unix.CLONE_NEWNET))
		f()
	})
}

func (h railHost) run(format string, args ...any) {
	h.t.Helper()
	words := strings.Fields(fmt.Sprintf(format, args...))
	h.within(func() { execute(h.t, ".", nil, words[0], words[1:]...) })
}

// railHosts are two hosts. A cable joins their devices of the same name.
type railHosts [2]railHost

var railLinks = [2]string{"link0", "link1"}

// railAddress is a host's on a link.
func railAddress(host, link int) string {
	return fmt.Sprintf("%s.%d", [...]string{"192.0.2", "203.0.113"}[link], host+1)
}

// cableHosts takes each link's rate in Mbit/s.
func cableHosts(t *testing.T, rates [2]int) railHosts {
	t.Helper()
	hosts := railHosts{newRailHost(t), newRailHost(t)}
	for k, link := range railLinks {
		hosts[0].run("ip link add name %s type veth peer name %[1]s netns /proc/%d/fd/%d", link, os.Getpid(), hosts[1].handle.Fd())
		for n, h := range hosts {
			h.run("ip address add %s/24 dev %s", railAddress(n, k), link)
			h.run("tc qdisc add dev %s root tbf rate %dmbit burst 128k latency 50ms", link, rates[k])
			h.run("ip link set %s up", link)
		}
	}
	return hosts
}

// start starts a peer with the zero Config on each host.
func (hosts railHosts) start() (d duo) {
	for n, h := range hosts {
		h.within(func() { d[n] = spawnRailPeer(h.t) })
		d[n].do(openZero)
	}
	return d
}

// traffic is deviceTraffic for the links.
func (hosts railHosts) traffic() (bytes [2]int) {
	hosts[0].within(func() { bytes = deviceTraffic(hosts[0].t, railLinks) })
	return bytes
}

// deviceTraffic returns how many bytes each device has sent and received.
func deviceTraffic(t *testing.T, devices [2]string) (bytes [2]int) {
	t.Helper()
	table, err := os.ReadFile("/proc/thread-self/net/dev")
	require.NoError(t, err)
	for k, device := range devices {
		_, row, found := strings.Cut(string(table), " "+device+":")
		require.True(t, found, "%s is not in:\n%s", device, table)
		const received, sent = 0, 8
		for _, column := range []int{received, sent} {
			n, err := strconv.Atoi(strings.Fields(row)[column])
			require.NoError(t, err)
			bytes[k] += n
		}
	}
	return bytes
}
