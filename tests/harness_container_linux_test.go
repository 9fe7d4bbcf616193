package tests

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/internal/testenv"
)

// A box is a child in a container: it has a mount namespace of its own, and lives in a network
// namespace that the test has made, so its worker can have the zero Config.

// Boxes use shm and tcp alone, and the VM's kernel lacks much of what they need.
func init() { notInVM = append(notInVM, "^TestBox") }

// boxSpec is what else sets a box apart.
type boxSpec struct {
	uid        uint32
	namespaces uintptr // further CLONE_NEW flags; in a user namespace it is root, and uid outside
	dir        string  // WEFT_SHM_DIR
	allow      string  // WEFT_TRANSPORTS
	log        bool    // it logs, and so may write to standard error
	confine    []string
}

// boxSpawn starts a box that has no worker yet.
func boxSpawn(h railHost, spec boxSpec) *child {
	t := h.t
	t.Helper()
	// Another user could not reach the binary by its path.
	c := &child{t: t, cmd: exec.Command("/proc/self/exe")}
	c.cmd.Env = append(os.Environ(), boxEnv+"=obey", "GORACE=atexit_sleep_ms=0", "WEFT_SHM_DIR="+spec.dir, "WEFT_TRANSPORTS="+spec.allow)
	if spec.log {
		c.cmd.Env = append(c.cmd.Env, "WEFT_LOG_LEVEL=info")
	}
	c.cmd.Stderr = &c.stderr
	// Package syscall makes the mounts of an unshared namespace private.
	attr := &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Unshareflags: syscall.CLONE_NEWNS, Cloneflags: spec.namespaces}
	if spec.namespaces&syscall.CLONE_NEWUSER != 0 {
		ids := []syscall.SysProcIDMap{{HostID: int(spec.uid), Size: 1}}
		attr.UidMappings, attr.GidMappings, attr.GidMappingsEnableSetgroups, attr.Credential = ids, ids, true, &syscall.Credential{}
	} else if spec.uid != 0 {
		attr.Credential = &syscall.Credential{Uid: spec.uid, Gid: spec.uid}
	}
	c.cmd.SysProcAttr = attr
	var err error
	c.orders, err = c.cmd.StdinPipe()
	require.NoError(t, err)
	out, err := c.cmd.StdoutPipe()
	require.NoError(t, err)
	c.answers = json.NewDecoder(out)
	if h.within(func() { err = c.cmd.Start() }); errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.ENOSPC) {
		testenv.Lacks(t, fmt.Errorf("needs leave to make namespaces: %w", err))
	}
	require.NoError(t, err)
	t.Cleanup(func() {
		defer func() {
			if c.cmd.ProcessState == nil {
				c.kill()
			}
			assert.True(t, spec.log && !t.Failed() || c.stderr.String() == "", "standard error:\n%s", &c.stderr)
		}()
		if c.cmd.ProcessState == nil && !t.Failed() {
			c.do(order{Op: "leave nothing"})
		}
	})
	for _, how := range spec.confine {
		boxConfine(c, how)
	}
	return c
}

// boxStart starts a box with a worker. Unless it is killed, it checks itself for leaks when
// the test ends.
func boxStart(h railHost, spec boxSpec) *child {
	h.t.Helper()
	c := boxSpawn(h, spec)
	c.do(order{Op: "open"})
	return c
}

// boxConfine applies one of boxConfinements.
func boxConfine(c *child, how string) {
	c.t.Helper()
	c.do(order{Op: "confine", Kind: how})
}

// boxDir returns a directory that is like /tmp, and must be empty once the boxes have gone.
func boxDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "weft") // other users cannot enter t.TempDir
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.Empty(t, boxEntries(t, dir), "left in WEFT_SHM_DIR")
		assert.NoError(t, os.RemoveAll(dir))
	})
	require.NoError(t, os.Chmod(dir, 0o777|os.ModeSticky))
	return dir
}

func boxEntries(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

// boxCable joins two hosts by a device of this name, which has no address but those given:
// for each host, a list with spaces.
func boxCable(hosts railHosts, device string, addresses ...string) {
	hosts[0].run("ip link add name %s type veth peer name %[1]s netns /proc/%d/fd/%d", device, os.Getpid(), hosts[1].handle.Fd())
	for n, h := range hosts {
		h.run("ip link set %s addrgenmode none", device)
		boxAddress(h, device, addresses[n])
	}
}

// boxAddress gives a device its addresses, and brings it up.
func boxAddress(h railHost, device, addresses string) {
	for address := range strings.FieldsSeq(addresses) {
		if strings.Contains(address, ":") {
			address += " nodad"
		}
		h.run("ip address add %s dev %s", address, device)
	}
	h.run("ip link set %s up", device)
}

// boxServer is the second host's address in boxHosts.
const boxServer = "192.0.2.2"

func boxHosts(t *testing.T) railHosts {
	hosts := railHosts{newRailHost(t), newRailHost(t)}
	boxCable(hosts, "link0", "192.0.2.1/24", boxServer+"/24")
	return hosts
}

// boxListen has c listen at addr. It returns the ticket, and the port joined to host.
func boxListen(c *child, addr, host string) (ticket, hostport string) {
	c.t.Helper()
	bound, ticket, _ := strings.Cut(c.do(order{Op: "listen at", Addr: addr}).Text, " ")
	_, port, _ := net.SplitHostPort(bound) // a listener by ticket has none
	return ticket, net.JoinHostPort(host, port)
}

// boxMeet connects d at each address in turn, and uses the endpoints over transport.
func boxMeet(d duo, transport string, addrs ...string) {
	d[0].t.Helper()
	for _, addr := range addrs {
		boxUse(meetAt(addr, transport, d[0], d[1]))
	}
}

// boxJoin is boxMeet by ticket and by host:port, with a listener at every address.
func boxJoin(d duo, transport, host string) {
	d[0].t.Helper()
	ticket, hostport := boxListen(d[1], ":0", host)
	boxMeet(d, transport, ticket, hostport)
}

// boxUse moves checked bytes both ways: in messages, and in and out of Alloc memory.
func boxUse(d duo) {
	d[0].t.Helper()
	boxAll(d[:], order{Op: "exchange"})
	boxAll(d[:], order{Op: "share memory", Size: 100_000})
}

// boxAll gives each box the same order, and returns the texts of the answers.
func boxAll(boxes []*child, o order) (texts []string) {
	boxes[0].t.Helper()
	for _, c := range boxes {
		c.tell(o)
	}
	for _, c := range boxes {
		texts = append(texts, c.answer().Text)
	}
	return texts
}

// boxFails returns the error of an order that must fail.
func boxFails(c *child, o order) string {
	c.t.Helper()
	c.tell(o)
	a := c.outcome()
	require.NotEmpty(c.t, a.Err, "%q succeeded", o.Op)
	return a.Err
}

// boxMappings returns the address ranges of the memfds that c has mapped.
func boxMappings(c *child) (ranges []string) {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", c.cmd.Process.Pid))
	require.NoError(c.t, err)
	for line := range strings.Lines(string(maps)) {
		if fields := strings.Fields(line); slices.Contains(fields, "/memfd:weft") {
			ranges = append(ranges, fields[0])
		}
	}
	return ranges
}

// boxesAtOnce runs subtests that mostly let time pass.
func boxesAtOnce(t *testing.T, subtests map[string]func(*testing.T)) {
	leaktest.Check(t)
	var wg sync.WaitGroup
	for name, f := range subtests {
		wg.Go(func() { t.Run(name, f) })
	}
	wg.Wait()
}
