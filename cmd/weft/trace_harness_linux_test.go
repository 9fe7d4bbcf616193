package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/trace"
)

// traceNeeds checks that this process may trace, and that each command works.
func traceNeeds(t *testing.T, commands ...string) {
	t.Helper()
	if _, err := os.Stat("/sys/kernel/btf/vmlinux"); err != nil {
		testenv.Lacks(t, err)
	}
	if _, err := trace.Attach(0); errors.Is(err, os.ErrPermission) {
		testenv.Lacks(t, err)
	}
	for _, command := range commands {
		words := strings.Fields(command)
		if out, err := exec.CommandContext(t.Context(), words[0], words[1:]...).CombinedOutput(); err != nil {
			testenv.Lacks(t, fmt.Errorf("%s: %w: %s", command, err, out))
		}
	}
}

// traceRealTime is a prefix under which a process gets a CPU at once, whatever ordinary ones are doing.
var traceRealTime = []string{"chrt", "--rr", "1"}

// traceChild is a process that takes orders by the line.
type traceChild struct {
	t   *testing.T
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func traceSpawn(t *testing.T, words ...string) *traceChild {
	t.Helper()
	c := &traceChild{t: t, cmd: exec.Command(words[0], words[1:]...)}
	c.cmd.Env = append(os.Environ(), tracePeerVariable+"=1", "WEFT_TRANSPORTS=tcp", "WEFT_DEVICES=wire", "GORACE=atexit_sleep_ms=0")
	var err error
	c.in, err = c.cmd.StdinPipe()
	require.NoError(t, err)
	c.out = start(t, c.cmd)
	return c
}

// traceBystander is a process that does nothing, and has got past its prefix.
func traceBystander(t *testing.T, prefix ...string) *traceChild {
	t.Helper()
	c := traceSpawn(t, append(prefix, "cat")...)
	c.order("done")
	return c
}

func (c *traceChild) order(line string) {
	c.t.Helper()
	_, err := fmt.Fprintln(c.in, line)
	require.NoError(c.t, err)
	answer, err := c.out.ReadString('\n')
	require.NoError(c.t, err, line)
	require.Equal(c.t, "done\n", answer)
}

func (c *traceChild) pid() string { return fmt.Sprint(c.cmd.Process.Pid) }

// traceHost is the prefix that runs a command in a network namespace of the test's.
type traceHost []string

// traceNetwork joins two new hosts, with the addresses 192.0.2.1 and 192.0.2.2.
func traceNetwork(t *testing.T) (first, second traceHost) {
	t.Helper()
	traceNeeds(t, "unshare --net ip link add wire type veth peer name other", "nsenter --version")
	a, b := traceBystander(t, "unshare", "--net"), traceBystander(t, "unshare", "--net")
	first, second = traceHost{"nsenter", "--net", "--target", a.pid()}, traceHost{"nsenter", "--net", "--target", b.pid()}
	first.feed(t, "link add wire type veth peer name wire netns "+b.pid(), "ip", "-batch", "-")
	for k, h := range []traceHost{first, second} {
		h.feed(t, fmt.Sprintf("address add 192.0.2.%d/24 dev wire\nlink set wire up\nlink set lo up", k+1), "ip", "-batch", "-")
	}
	return first, second
}

func (h traceHost) feed(t *testing.T, input string, words ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), h[0], slices.Concat(h[1:], words)...)
	cmd.Stdin = strings.NewReader(input + "\n")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// drop has nftables discard the TCP packets that pass a hook and match.
func (h traceHost) drop(t *testing.T, hook, match string) {
	t.Helper()
	traceNeeds(t, "nft --version")
	h.feed(t, fmt.Sprintf("table inet test {\nchain lossy {\ntype filter hook %s priority 0\nmeta l4proto tcp %s drop\n}\n}", hook, match), "nft", "-f", "-")
}

// traceLink is two weft processes on two hosts.
type traceLink struct {
	near, far        traceHost
	sender, receiver *traceChild
}

// traceNewLink starts the two under these prefixes. The receiver listens, and the sender has yet to dial.
func traceNewLink(t *testing.T, sender, receiver []string) *traceLink {
	t.Helper()
	l := new(traceLink)
	l.near, l.far = traceNetwork(t)
	for _, prefix := range [][]string{sender, receiver} {
		traceNeeds(t, strings.Join(prefix, " ")+" true")
	}
	self := []string{must(os.Executable())}
	l.sender, l.receiver = traceSpawn(t, slices.Concat(l.near, sender, self)...), traceSpawn(t, slices.Concat(l.far, receiver, self)...)
	l.sender.order("name sender")
	l.receiver.order("name receiver")
	l.receiver.order("listen 192.0.2.2:7000")
	return l
}

func (l *traceLink) dial() { l.sender.order("dial 192.0.2.2:7000") }

// traceRun is a weft trace that has attached.
type traceRun struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr *bufio.Reader
}

func traceStart(t *testing.T, pid string, flags ...string) *traceRun {
	t.Helper()
	return traceStartUnder(t, nil, pid, flags...)
}

func traceStartUnder(t *testing.T, prefix []string, pid string, flags ...string) *traceRun {
	t.Helper()
	words := slices.Concat(prefix, []string{binary, "trace", "--pid", pid, "--duration", "2m"}, flags)
	cmd := exec.Command(words[0], words[1:]...)
	r := &traceRun{t: t, cmd: cmd, stdout: bufio.NewReader(must(cmd.StdoutPipe())), stderr: bufio.NewReader(must(cmd.StderrPipe()))}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	heading := r.stdout
	if slices.Contains(flags, "--json") {
		heading = r.stderr
	}
	if line, _ := heading.ReadString('\n'); !strings.HasPrefix(line, "Tracing "+pid+" ") {
		t.Fatalf("it did not attach: %s%s", line, must(io.ReadAll(r.stderr)))
	}
	return r
}

// finish waits for the report.
func (r *traceRun) finish(status int) string {
	r.t.Helper()
	report, complaints := must(io.ReadAll(r.stdout)), must(io.ReadAll(r.stderr))
	_ = r.cmd.Wait() // the status says it all
	require.Empty(r.t, string(complaints))
	require.Equal(r.t, status, r.cmd.ProcessState.ExitCode())
	if compact := new(bytes.Buffer); json.Compact(compact, report) == nil {
		r.t.Log(compact)
	} else {
		r.t.Logf("%s", report)
	}
	return string(report)
}

// interrupt ends the trace as Ctrl-C does.
func (r *traceRun) interrupt() string {
	r.t.Helper()
	require.NoError(r.t, r.cmd.Process.Signal(unix.SIGINT))
	return r.finish(exitInterrupted)
}

func traceDecode(t *testing.T, report string) (r traceJSON) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(report), &r))
	return r
}

// traceVerdict returns the findings in a report of either form.
func traceVerdict(t *testing.T, report string) (findings []string) {
	t.Helper()
	if strings.HasPrefix(report, "{") {
		return traceEach(traceDecode(t, report).Verdict, func(f traceJSONFinding) string { return f.Text })
	}
	for line := range strings.Lines(report) {
		if finding, ok := strings.CutPrefix(line, "Verdict: "); ok {
			findings = append(findings, strings.TrimSpace(finding))
		}
	}
	return findings
}

// traceOneCore is a prefix that pins to a core on which this process may run.
func traceOneCore(t *testing.T) []string {
	t.Helper()
	var allowed unix.CPUSet
	require.NoError(t, unix.SchedGetaffinity(0, &allowed))
	core := 0
	for !allowed.IsSet(core) {
		core++
	}
	return []string{"taskset", "--cpu-list", fmt.Sprint(core)}
}
