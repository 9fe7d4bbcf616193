package grace

import (
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestStoppedTimeDoesNotCount(t *testing.T) {
	const limit, stopped = 200 * time.Millisecond, 300 * time.Millisecond
	reviver := exec.CommandContext(t.Context(), "sh", "-c", `while grep -q '^State:.[^T]' /proc/$PPID/status; do sleep 0.01; done; sleep 0.3; kill -CONT $PPID`)
	require.NoError(t, reviver.Start())

	start := time.Now()
	ctx, cancel := Within(t.Context(), limit)
	defer cancel()
	require.NoError(t, unix.Kill(unix.Getpid(), unix.SIGSTOP))
	<-ctx.Done()
	require.Greater(t, time.Since(start), stopped+limit/2)
	require.NoError(t, reviver.Wait())
}
