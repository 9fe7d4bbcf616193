package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/testenv"
)

// perfHost is a network namespace, which lasts as long as a process of the test's.
type perfHost struct{ pid int }

func perfNewHost(t *testing.T) perfHost {
	t.Helper()
	holder := exec.CommandContext(t.Context(), "sleep", "600")
	holder.SysProcAttr = &unix.SysProcAttr{Cloneflags: unix.CLONE_NEWNET}
	testenv.Need(t, "root, to make a network namespace", holder.Start())
	t.Cleanup(func() { _ = holder.Wait() }) // the context has killed it
	h := perfHost{holder.Process.Pid}
	h.run(t, "ip link set lo up")
	return h
}

func (h perfHost) command(line string) []string {
	words := strings.Fields(line)
	if words[0] == "weft" {
		words[0] = binary
	}
	return append([]string{"nsenter", fmt.Sprintf("--net=/proc/%d/ns/net", h.pid)}, words...)
}

func (h perfHost) run(t *testing.T, line string) string {
	t.Helper()
	words := h.command(line)
	out, err := exec.CommandContext(t.Context(), words[0], words[1:]...).CombinedOutput()
	require.NoError(t, err, "%s: %s", line, out)
	return string(out)
}

// perfAllowedCPUs returns the first and the last that this process may use.
func perfAllowedCPUs(t *testing.T) (first, last int) {
	var allowed unix.CPUSet
	require.NoError(t, unix.SchedGetaffinity(0, &allowed))
	var all []int
	for cpu := 0; len(all) < allowed.Count(); cpu++ {
		if allowed.IsSet(cpu) {
			all = append(all, cpu)
		}
	}
	return all[0], all[len(all)-1]
}

func TestPerfBetweenTwoHosts(t *testing.T) {
	for _, name := range []string{"WEFT_DEVICES", "WEFT_TRANSPORTS", "WEFT_SHM_DIR"} {
		t.Setenv(name, "")
	}
	near, far := perfNewHost(t), perfNewHost(t)
	near.run(t, fmt.Sprintf("ip link add near0 type veth peer name far0 netns %d", far.pid))
	for k, h := range []perfHost{near, far} {
		device := []string{"near0", "far0"}[k]
		h.run(t, fmt.Sprintf("ip address add 192.0.2.%d/24 dev %s", k+1, device))
		h.run(t, fmt.Sprintf("ip address add 2001:db8::%d/64 dev %s nodad", k+1, device))
		h.run(t, "ip link set "+device+" up")
	}
	cpu, _ := perfAllowedCPUs(t)
	for _, c := range []struct{ server, client string }{
		{fmt.Sprint("-p 7000 -c ", cpu), "192.0.2.2 -p 7000 -t tag_lat -s 8"},
		{fmt.Sprint("-c ", cpu), fmt.Sprint("192.0.2.2 -t tag_bw -s 256k -T 2 -c ", cpu)},
		{"--server", "192.0.2.2 --sizes 8,64k"},
		{"--server", "2001:db8::2 -t stream_bw -s 100k"},
		{"--server", "[2001:db8::2]:13337 -t put_lat -x tcp"},
		{"--listen 192.0.2.2", "192.0.2.2 -t ucp_get -s 1m"},
		{"-p 7000 -t am_lat -x tcp -d far0", "192.0.2.2:7000 -t am_lat -x tcp -d near0"},
		{"-p 7000 -d far0", "192.0.2.2:7000 -t ucp_am_lat -d near0"},
	} {
		server, _ := perfStart(t, far.command("weft perf "+c.server)...)
		for _, e := range perfDecode(t, near.run(t, "weft perf -n 20 -w 2 --verify --json "+c.client)) {
			assert.Equal(t, []any{20, []string{"tcp"}}, []any{e.Iterations, e.Transports}, c.client)
		}
		stdout, status := server.end()
		assert.Zero(t, status, "%s: %s", c.server, &server.stderr)
		assert.Regexp(t, `Accepted connection from (192\.0\.2\.1|\[2001:db8::1\]):`, stdout)
	}

	// Neither side waits for ever if the transport does not reach.
	for _, test := range []string{"tag_lat", "am_lat"} {
		server, _ := perfStart(t, far.command("weft perf --server")...)
		words := near.command("weft perf 192.0.2.2 -x posix -d memory -t " + test)
		out, err := exec.CommandContext(t.Context(), words[0], words[1:]...).CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(out), "shm")
		_, status := server.end()
		assert.Equal(t, exitFailure, status)
		assert.Contains(t, server.stderr.String(), "the client says: ")
	}
}

func TestPerfTakesTheSpellingsOfUCX(t *testing.T) {
	for _, line := range []string{"-t am_lat -x posix -d memory", "-t put_bw -x sysv -d memory", "-t tag_lat -d memory", "-t tag_lat -x sm"} {
		assert.Equal(t, []string{"shm"}, perfJSON(t, line+" -n 5 -w 0")[0].Transports, line)
	}
}

func TestPerfPinsEveryThreadOfBothProcesses(t *testing.T) {
	own, peers := perfAllowedCPUs(t)
	r := startLongRun(t, "-t", "tag_lat", "-c", fmt.Sprint(own), "--peer-cpus", fmt.Sprint(peers))
	for pid, cpu := range map[int]int{r.cmd.Process.Pid: own, r.peer: peers} {
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
		require.NoError(t, err)
		require.Greater(t, len(threads), 1)
		for _, thread := range threads {
			status, err := os.ReadFile(thread)
			require.NoError(t, err)
			assert.Contains(t, string(status), fmt.Sprintf("Cpus_allowed_list:\t%d\n", cpu))
		}
	}
	require.NoError(t, r.cmd.Process.Kill())
	require.Error(t, r.cmd.Wait())

	for _, flags := range []string{"-c %[1]d,1023 --peer-cpus %[1]d", "--peer-cpus %d,1023"} {
		_, stderr, status := weft(t, strings.Fields("perf "+fmt.Sprintf(flags, own))...)
		assert.Equal(t, exitFailure, status)
		assert.Contains(t, stderr, "may not use all of those CPUs")
	}
}

// perfOnTerminal returns what a terminal is sent.
func perfOnTerminal(t *testing.T, line string) string {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer master.Close()
	require.NoError(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)

	cmd := exec.CommandContext(t.Context(), binary, strings.Fields("perf "+line)...)
	cmd.Env, cmd.Stdout = append(os.Environ(), "TERM=xterm", "NO_COLOR="), terminal
	require.NoError(t, cmd.Start())
	require.NoError(t, terminal.Close())
	out, err := io.ReadAll(master)
	require.ErrorIs(t, err, unix.EIO, "that is how a terminal ends")
	require.NoError(t, cmd.Wait())
	return string(out)
}

func TestPerfDrawsASweepOnATerminal(t *testing.T) {
	const sweep = "--sizes 8..64 -n 5 -w 0 "
	out := perfOnTerminal(t, sweep)
	assert.Contains(t, out, "tag_lat: median latency by size")
	assert.Contains(t, out, "tag_bw: bandwidth by size")
	assert.Contains(t, out, "\x1b[36m● shm")
	for _, flag := range []string{"--curve=false", "-f", "-v", "--json"} {
		assert.NotContains(t, perfOnTerminal(t, sweep+"-x shm "+flag), "┤", flag)
	}
}
