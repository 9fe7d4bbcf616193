package trace

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/internal/testenv"
)

func TestThreadStandsForItsProcess(t *testing.T) {
	c := spawn(t, self("idle"))
	var tid int
	for _, task := range must(os.ReadDir(fmt.Sprintf("/proc/%d/task", c.Process.Pid))) {
		if id := must(strconv.Atoi(task.Name())); id != c.Process.Pid {
			tid = id
		}
	}
	assert.Equal(t, c.Process.Pid, reportOf(t, attachTo(t, tid)).PID)
}

func TestExitLeavesTheReport(t *testing.T) {
	c := spawn(t, self("threads"))
	tracer := attachTo(t, c.Process.Pid)
	assert.False(t, reportOf(t, tracer).Exited)
	require.NoError(t, c.in.Close())
	select {
	case <-tracer.Exited():
	case <-time.After(time.Minute):
		t.Fatal("the exit went unnoticed")
	}
	r := reportOf(t, tracer)
	assert.True(t, r.Exited)
	assert.Positive(t, r.Woken.Count)

	_, err := Attach(c.Process.Pid)
	require.ErrorIs(t, err, syscall.ESRCH, "before it is reaped")
	require.NoError(t, c.Wait())
	assert.Equal(t, r.Woken.Count, reportOf(t, tracer).Woken.Count)
}

// forkAs makes a process with a given id, which exits at once.
//
//go:norace
//go:nosplit
func forkAs(pid *int32) syscall.Errno {
	args := struct{ flags, pidfd, childTID, parentTID, exitSignal, stack, stackSize, tls, setTID, setTIDSize uint64 }{
		exitSignal: uint64(unix.SIGCHLD), setTID: uint64(uintptr(unsafe.Pointer(pid))), setTIDSize: 1,
	}
	child, _, errno := syscall.RawSyscall(unix.SYS_CLONE3, uintptr(unsafe.Pointer(&args)), unsafe.Sizeof(args), 0)
	if errno == 0 && child == 0 {
		_, _, _ = syscall.RawSyscall(unix.SYS_EXIT_GROUP, 0, 0, 0)
	}
	return errno
}

func TestHeirOfTheIDIsNotRecorded(t *testing.T) {
	c := spawn(t, exec.Command("sh", "-c", "echo ready; exec cat"))
	tracer := attachTo(t, c.Process.Pid)
	require.NoError(t, c.in.Close())
	require.NoError(t, c.Wait())
	before := reportOf(t, tracer)

	pid := int32(c.Process.Pid)
	errno := forkAs(&pid)
	if errno == unix.EPERM || errno == unix.ENOSYS {
		testenv.Lacks(t, errno)
	}
	require.Zero(t, errno)
	must(unix.Wait4(int(pid), nil, 0, nil))
	assert.Equal(t, before.Woken, reportOf(t, tracer).Woken)
}

func TestNoSuchProcess(t *testing.T) {
	attachTo(t, os.Getpid())
	leaktest.Check(t)
	for _, pid := range []int{0, -1, math.MaxInt32, math.MaxInt} {
		_, err := Attach(pid)
		require.ErrorIs(t, err, syscall.ESRCH, pid)
	}
}

func TestCloseLeavesNothingAndMayRace(t *testing.T) {
	leaktest.Check(t)
	tracer := attachTo(t, os.Getpid())
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			if _, err := tracer.Report(); err != nil {
				assert.ErrorIs(t, err, os.ErrClosed)
			}
			assert.NoError(t, tracer.Close())
		})
	}
	callers.Wait()
	_, err := tracer.Report()
	require.ErrorIs(t, err, os.ErrClosed)
	select {
	case <-tracer.Exited():
		t.Error("Close looks like an exit")
	default:
	}
}

func TestPrintable(t *testing.T) {
	assert.Equal(t, "é ?[2J???", printable("é \x1b[2J\n\xff\u202e"))
}
