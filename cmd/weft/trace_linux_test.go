package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestTraceEndsWhenItsTimeIsUp(t *testing.T) {
	traceNeeds(t)
	target := traceSpawn(t, must(os.Executable()))
	target.order("name a\x1b[2Jb")
	report := traceStart(t, target.pid(), "--duration", "100ms").finish(0)
	assert.Contains(t, report, "a?[2Jb (process "+target.pid()+")")
	assert.Contains(t, report, "It had no TCP connections.")
	assert.NotContains(t, report, "\x1b")
	assert.NotEmpty(t, traceVerdict(t, report))
}

func TestTraceEndsWithItsTarget(t *testing.T) {
	l := traceNewLink(t, nil, nil)
	run := traceStart(t, l.receiver.pid(), "--duration", "0")
	l.dial()
	require.NoError(t, l.receiver.cmd.Process.Kill())
	report := run.finish(0)
	assert.Contains(t, report, ", and exited.")
	assert.Regexp(t, `(?m)^192\.0\.2\.1:\d+ +7000 +LISTEN > SYN_RECV.* > ESTABLISHED.* > (FIN_WAIT1|CLOSE)`, report)
	assert.NotEmpty(t, traceVerdict(t, report))
}

func TestTraceDetachesHoweverItEnds(t *testing.T) {
	traceNeeds(t, "unshare --mount true") // it takes CAP_SYS_ADMIN to look at another's programs
	target := traceBystander(t)
	for _, signal := range []os.Signal{unix.SIGINT, unix.SIGKILL} {
		run := traceStart(t, target.pid())
		var info []byte
		for _, file := range must(filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", run.cmd.Process.Pid))) {
			some, _ := os.ReadFile(file) // the descriptor may have been closed
			info = append(info, some...)
		}
		held := regexp.MustCompile(`(?m)^(prog|map)_id:\s+(\d+)`).FindAllSubmatch(info, -1)
		remaining := func() (n int) {
			for _, match := range held {
				var object io.Closer
				var err error
				if id := must(strconv.Atoi(string(match[2]))); string(match[1]) == "prog" {
					object, err = ebpf.NewProgramFromID(ebpf.ProgramID(id))
				} else {
					object, err = ebpf.NewMapFromID(ebpf.MapID(id))
				}
				if err == nil {
					err = object.Close()
				}
				if !errors.Is(err, os.ErrNotExist) {
					n++
				}
			}
			return n
		}
		require.Greater(t, remaining(), 10)
		require.NoError(t, run.cmd.Process.Signal(signal))
		require.Eventually(t, func() bool { return remaining() == 0 }, time.Minute, 20*time.Millisecond, signal)
	}
}

// traceOnlyChild returns the id of the process that cmd has forked.
func traceOnlyChild(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	for _, dir := range must(filepath.Glob("/proc/[0-9]*")) {
		if _, parent := processStatus(dir); parent == cmd.Process.Pid {
			return filepath.Base(dir)
		}
	}
	t.Fatal("it has no child")
	return ""
}

func TestTraceAcrossPIDNamespaces(t *testing.T) {
	traceNeeds(t, "unshare --pid --fork true", "nsenter --version")
	target := traceBystander(t, "unshare", "--pid", "--fork", "--kill-child")
	pid := traceOnlyChild(t, target.cmd)

	// The second shares the target's namespace, but has the /proc of the first.
	outside := traceStart(t, pid, "--json")
	inside := traceStartUnder(t, []string{"nsenter", "--pid", "--target", pid}, "1", "--json")
	target.order("done")
	r := traceDecode(t, outside.interrupt())
	assert.Equal(t, pid+" cat", fmt.Sprint(r.PID, " ", r.Name))
	assert.Positive(t, r.Woken.Count+r.Preempted.Count)

	require.NoError(t, unix.Kill(must(strconv.Atoi(traceOnlyChild(t, inside.cmd))), unix.SIGINT))
	r = traceDecode(t, inside.finish(exitInterrupted))
	assert.Equal(t, "1 cat", fmt.Sprint(r.PID, " ", r.Name))
	assert.Positive(t, r.Woken.Count+r.Preempted.Count)
}

// traceUnder traces a bystander briefly. The binary goes by descriptor, since its directory is closed to other users.
func traceUnder(t *testing.T, prefix ...string) (stdout, stderr string, status int) {
	t.Helper()
	file := must(os.Open(binary))
	defer file.Close()
	words := slices.Concat(prefix, []string{"/proc/self/fd/3", "trace", "--duration", "1ms", "--pid", traceBystander(t).pid()})
	var out, errOut bytes.Buffer
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = &out, &errOut, []*os.File{file}
	require.NoError(t, cmd.Start())
	_ = cmd.Wait() // the status says it all
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

func TestTraceNamesTheMissingCapability(t *testing.T) {
	const nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups"
	with := func(capabilities string) []string {
		return strings.Fields(nobody + " --inh-caps " + capabilities + " --ambient-caps " + capabilities)
	}
	traceNeeds(t, strings.Join(with("+bpf,+perfmon"), " ")+" true", "unshare --map-root-user true")
	for want, prefix := range map[string][]string{
		"missing CAP_BPF and CAP_PERFMON,": strings.Fields(nobody),
		"missing CAP_PERFMON,":             with("+bpf"),
		"missing CAP_BPF,":                 with("+perfmon"),
		"only outside user namespaces":     {"unshare", "--map-root-user"},
	} {
		stdout, stderr, status := traceUnder(t, prefix...)
		assert.Equal(t, exitFailure, status, want)
		assert.Contains(t, stderr, want)
		assert.Empty(t, stdout, want)
	}
	stdout, stderr, status := traceUnder(t, with("+bpf,+perfmon")...)
	assert.Zero(t, status, stderr)
	assert.NotEmpty(t, traceVerdict(t, stdout))
}

func TestTraceSaysThatBTFIsMissing(t *testing.T) {
	traceNeeds(t, "unshare --mount true")
	stdout, stderr, status := traceUnder(t, "unshare", "--mount", "sh", "-c", `mount -t tmpfs none /sys/kernel/btf && exec "$@"`, "sh")
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, stderr, "missing BTF")
	assert.Contains(t, stderr, "CONFIG_DEBUG_INFO_BTF")
	assert.Empty(t, stdout)
}

func TestTraceOfNoProcess(t *testing.T) {
	traceNeeds(t)
	stdout, stderr, status := weft(t, "trace", "--pid", "2147483647")
	assert.Equal(t, exitFailure, status)
	assert.Equal(t, "weft trace: attach to process 2147483647: no such process\n", stderr)
	assert.Empty(t, stdout)
}

func TestTraceCompletesProcesses(t *testing.T) {
	pid := traceBystander(t).pid()
	stdout, _, status := weft(t, "__complete", "trace", "--pid", pid)
	assert.Zero(t, status)
	assert.Contains(t, stdout, pid+"\tcat\n")
}
