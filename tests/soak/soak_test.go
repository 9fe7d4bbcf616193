//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/testenv"
)

// commandVariable makes the test binary the command, and so its nodes too.
const commandVariable = "SOAK_TEST_IS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(commandVariable) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// soak returns the command. Its nodes share its standard error, so Wait returns only when all of
// them have ended.
func soak(t *testing.T, args ...string) (*exec.Cmd, *bytes.Buffer) {
	ctx, cancel := context.WithTimeout(t.Context(), 4*watchdog)
	t.Cleanup(cancel)
	cmd, stderr := exec.CommandContext(ctx, os.Args[0], append(args, "-procs", "4")...), new(bytes.Buffer)
	cmd.Env = append(os.Environ(), commandVariable+"=1", "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	cmd.Stderr, cmd.SysProcAttr = stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd, stderr
}

func TestAShortSoakPasses(t *testing.T) {
	testenv.Slow(t)
	cmd, stderr := soak(t, "-time", "4s", "-kill-every", "400ms")
	out, err := cmd.Output()
	require.NoError(t, err, "%s%s", out, stderr)
	assert.Empty(t, stderr.String())
	assert.Regexp(t, `\n[1-9]\d* operations, .* [1-9]\d* kills, .* [1-9]\d* connections over shm, [1-9]\d* over tcp\n`, string(out))
	assert.Contains(t, string(out), "soak: ok")
}

// running starts a soak in which nothing is killed, and returns once its nodes talk.
func running(t *testing.T) (cmd *exec.Cmd, stderr *bytes.Buffer, lastNode int) {
	cmd, stderr = soak(t, "-time", "1h", "-kill-every", "0")
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if _, err := fmt.Sscanf(lines.Text(), "soak: running as [%d %d %d %d]", new(int), new(int), new(int), &lastNode); err == nil {
			return cmd, stderr, lastNode
		}
	}
	require.FailNow(t, "the soak did not start", "%v: %s", cmd.Wait(), stderr)
	return nil, nil, 0
}

func TestNoNodeOutlivesTheSupervisor(t *testing.T) {
	for signal, want := range map[syscall.Signal]string{syscall.SIGINT: "exit status 1", syscall.SIGKILL: "signal: killed"} {
		cmd, _, _ := running(t)
		require.NoError(t, cmd.Process.Signal(signal))
		ended := make(chan error, 1)
		go func() { ended <- cmd.Wait() }()
		select {
		case err := <-ended:
			require.EqualError(t, err, want)
		case <-time.After(watchdog):
			require.FailNow(t, "a node still holds standard error", "after %v", signal)
		}
	}
}

func TestADeathThatWasNotOrderedFailsTheRun(t *testing.T) {
	cmd, stderr, node := running(t)
	require.NoError(t, syscall.Kill(node, syscall.SIGKILL))
	require.EqualError(t, cmd.Wait(), "exit status 1")
	assert.Regexp(t, `node 3 ended: signal: killed|peer lost|no transport reaches`, stderr.String())
}
