package trace

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const newThreads, napsEach = 40, 10

// runThreads starts threads one after the other. Each is woken several times, and ends.
func runThreads() {
	for range newThreads {
		done := make(chan struct{})
		go func() {
			runtime.LockOSThread() // so that the thread ends with the goroutine
			for range napsEach {
				_ = unix.Nanosleep(&unix.Timespec{Nsec: 500_000}, nil) // a signal wakes it as well
			}
			close(done)
		}()
		<-done
	}
}

func TestNewThreadsAreFollowedAndEndedOnesMakeRoom(t *testing.T) {
	usual := limits
	defer func() { limits = usual }()
	limits.Threads = newThreads * 3 / 4
	cmd := self("threads")
	cmd.Env = append(cmd.Env, "GOMAXPROCS=2")
	threads := spawn(t, cmd)
	tracer := attachTo(t, threads.Process.Pid)
	threads.begin()
	threads.await()

	r := reportOf(t, tracer)
	assert.Zero(t, r.Unrecorded)
	assert.GreaterOrEqual(t, r.Woken.Count, uint64(newThreads*napsEach*3/4), "a nap can be over before it has begun")
	for k, b := range r.Woken.Buckets[:len(r.Woken.Buckets)-1] {
		assert.GreaterOrEqual(t, b.Total, time.Duration(b.Count)*b.From)
		assert.LessOrEqual(t, b.Total, time.Duration(b.Count)*r.Woken.Buckets[k+1].From)
	}
}

// However busy the machine is, a thread that never sleeps is either running or waiting.
func TestAllOfASpinnersTimeIsAccountedFor(t *testing.T) {
	spinner := spawn(t, exec.Command("bash", "-c", "echo ready; while ((SECONDS < 60)); do :; done"))
	tracer := attachTo(t, spinner.Process.Pid)
	const span = 300 * time.Millisecond
	time.Sleep(span)

	// A wait or run that ends during a report is left to the next.
	var r Report
	wanted := func() time.Duration { return r.Running + r.Woken.Total + r.Preempted.Total }
	for range 100 {
		if r = reportOf(t, tracer); wanted() >= r.Elapsed*9/10 && wanted() <= r.Elapsed*11/10 {
			break
		}
		time.Sleep(span / 3)
	}
	assert.InDelta(t, 1, share(wanted(), r.Elapsed), 0.1)
	assert.Positive(t, r.Running)
}

func TestSleeperIsIdleWhateverItsChildDoes(t *testing.T) {
	// The child ends with its input, and the parent only waits.
	parent := spawn(t, exec.Command("bash", "-c", `(echo ready; while ((SECONDS < 60)) && ! read -rt 0; do :; done); exit`))
	asleep := func() bool {
		var pid int
		var name, state string
		must(fmt.Sscan(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", parent.Process.Pid)))), &pid, &name, &state))
		return state == "S"
	}
	require.Eventually(t, asleep, time.Minute, time.Millisecond)
	tracer := attachTo(t, parent.Process.Pid)
	time.Sleep(100 * time.Millisecond)

	r := reportOf(t, tracer)
	assert.Zero(t, r.Running)
	assert.Zero(t, r.Woken.Count+r.Preempted.Count)
	assert.Equal(t, []string{"idle"}, verdictOf(r))
}
