package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// longRun is a weft perf that is connected to its peer and far from done.
type longRun struct {
	cmd    *exec.Cmd
	stderr bytes.Buffer
	peer   int // process id
}

func startLongRun(t *testing.T, flags ...string) *longRun {
	t.Helper()
	r := &longRun{cmd: exec.CommandContext(t.Context(), binary, append([]string{"perf", "--time", "10m"}, flags...)...)}
	r.cmd.SysProcAttr = &unix.SysProcAttr{Setpgid: true}
	r.cmd.Stderr = &r.stderr
	stdout, err := r.cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, r.cmd.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n') // the heading follows the dial
	require.NoError(t, err)

	processes, err := filepath.Glob("/proc/[0-9]*")
	require.NoError(t, err)
	for _, dir := range processes {
		if _, parent := processStatus(dir); parent == r.cmd.Process.Pid {
			_, err := fmt.Sscan(filepath.Base(dir), &r.peer)
			require.NoError(t, err)
		}
	}
	require.NotZero(t, r.peer, "weft perf has no child")
	return r
}

// processStatus returns zeros for a process that is gone.
func processStatus(dir string) (state string, parent int) {
	if stat, err := os.ReadFile(filepath.Join(dir, "stat")); err == nil {
		afterName := string(stat[bytes.LastIndexByte(stat, ')')+1:])
		_, _ = fmt.Fscan(strings.NewReader(afterName), &state, &parent)
	}
	return state, parent
}

func (r *longRun) peerEnded() bool {
	state, _ := processStatus(fmt.Sprint("/proc/", r.peer))
	return state == "" || state == "Z"
}

func TestCtrlCEndsBothProcessesQuietly(t *testing.T) {
	r := startLongRun(t)
	require.NoError(t, unix.Kill(-r.cmd.Process.Pid, unix.SIGINT)) // to the group, as a terminal does
	require.Error(t, r.cmd.Wait())
	assert.Equal(t, exitInterrupted, r.cmd.ProcessState.ExitCode())
	assert.Empty(t, r.stderr.String())
	assert.True(t, r.peerEnded())
}

func TestPeerDoesNotOutliveAKilledParent(t *testing.T) {
	r := startLongRun(t)
	require.NoError(t, r.cmd.Process.Kill())
	require.Error(t, r.cmd.Wait())
	assert.Eventually(t, r.peerEnded, time.Minute, 10*time.Millisecond)
}

func TestKilledPeerIsReported(t *testing.T) {
	r := startLongRun(t)
	require.NoError(t, unix.Kill(r.peer, unix.SIGKILL))
	require.Error(t, r.cmd.Wait())
	assert.Equal(t, exitFailure, r.cmd.ProcessState.ExitCode())
	assert.Contains(t, r.stderr.String(), "peer lost")
	assert.Contains(t, r.stderr.String(), "killed")
}
