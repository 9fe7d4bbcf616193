package group

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/rdmatest"
	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

const taskVariable = "GROUP_TEST_TASK"

func childPatience() time.Duration {
	if rdmatest.InVM() {
		return 5 * time.Minute
	}
	return time.Minute
}

func init() {
	childMain = func() {
		task := os.Getenv(taskVariable)
		if task == "" {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), 2*childPatience())
		var c ucp.Config
		if task == "survive a stop" {
			c.PeerTimeout = 3 * time.Second
		}
		w, err := ucp.NewWorker(c)
		check(err)
		g, err := Join(ctx, w, Config{})
		check(err)
		if task == "survive in a chain" {
			g = survive(ctx, g, Chain)
		} else if task != "exercise" {
			g = survive(ctx, g, BinomialPipeline)
		}
		check(exercise(ctx, g, os.Getenv("WEFT_TRANSPORTS"), 1<<20+5))
		check(g.Close())
		fmt.Println("finished as", g)
		cancel()
		os.Exit(0)
	}
}

// survive takes part in a multicast that could never end, and in the group that follows its failure.
func survive(ctx context.Context, g *Group, s Schedule) *Group {
	const root = 1
	began := false
	flowing := func(b []byte) (int, error) {
		if !began {
			began = true
			fmt.Println("flowing")
		}
		return len(b), nil
	}
	var m Message
	var err error
	if g.Rank() == root {
		err = g.MulticastFrom(ctx, readerFunc(flowing), 1<<50, MulticastOptions{Schedule: s})
	} else if m, err = g.Probe(ctx, root); err == nil {
		err = m.CopyTo(ctx, writerFunc(flowing))
	}
	fault, ok := errors.AsType[*MemberError](err)
	if !ok || !errors.Is(err, ucp.ErrPeerLost) {
		check(fmt.Errorf("%v did not see a member lost: %w", g, err))
	}
	fmt.Println("lost rank", fault.Rank)
	g, err = g.Reform(ctx)
	check(err)
	return g
}

type child struct {
	*exec.Cmd
	lines *bufio.Scanner
}

// spawn starts the members of a job. If they hang, they print their stacks and end.
func spawn(t *testing.T, n int, transport, task string) (children []child) {
	root, ctx := testenv.Address(), within(t, childPatience())
	for rank := range n {
		cmd := exec.CommandContext(ctx, "/proc/self/exe")
		cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGQUIT) }, 5*time.Second
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		cmd.Env = append(os.Environ(), taskVariable+"="+task, "WEFT_TRANSPORTS="+transport, "GORACE=atexit_sleep_ms=0",
			fmt.Sprint("JOB_COMPLETION_INDEX=", rank), fmt.Sprint("WEFT_GROUP_SIZE=", n), "WEFT_GROUP_ROOT="+root, "WEFT_GROUP_JOB=spawned")
		cmd.Stderr = os.Stderr
		out, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
		children = append(children, child{cmd, bufio.NewScanner(out)})
	}
	return children
}

func (c child) says(t *testing.T, want string) {
	t.Helper()
	require.True(t, c.lines.Scan(), io.ErrUnexpectedEOF)
	require.Equal(t, want, c.lines.Text())
}

func requireFinished(t *testing.T, children []child) {
	for rank, c := range children {
		c.says(t, fmt.Sprintf("finished as rank %d of %d", rank, len(children)))
		require.NoError(t, c.Wait())
	}
}

func TestFourHostsOfAnIndexedJob(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) { requireFinished(t, spawn(t, 4, transport, "exercise")) })
}

func TestLaunchers(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	for _, launcher := range testenv.Launchers {
		for _, transport := range []string{"shm", "tcp"} {
			t.Run(launcher+" over "+transport, func(t *testing.T) {
				cmd := testenv.Launch(t, launcher, 5, self)
				cmd.Env, cmd.Stderr = append(cmd.Env, taskVariable+"=exercise", "WEFT_TRANSPORTS="+transport), os.Stderr
				out, err := cmd.Output()
				require.NoError(t, err)
				for rank := range 5 {
					require.Equal(t, 1, strings.Count(string(out), fmt.Sprintf("finished as rank %d of 5\n", rank)), string(out))
				}
			})
		}
	}
}

// strike signals a member in the middle of a multicast. It returns once every other has named it.
func strike(t *testing.T, children []child, victim int, signal syscall.Signal) (survivors []child, took time.Duration) {
	for _, c := range children {
		c.says(t, "flowing")
	}
	start := time.Now()
	require.NoError(t, children[victim].Process.Signal(signal))
	survivors = slices.Concat(children[:victim], children[victim+1:])
	for _, c := range survivors {
		c.says(t, fmt.Sprint("lost rank ", victim))
	}
	return survivors, time.Since(start)
}

func TestKilledMemberEndsEveryCall(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) {
		for name, victim := range map[string]int{"rank 0": 0, "the root": 1, "a relay": 3, "a twin": 6, "a link of a chain": 4} {
			t.Run(name, func(t *testing.T) {
				task := "survive"
				if victim == 4 {
					task += " in a chain"
				}
				survivors, took := strike(t, spawn(t, 7, transport, task), victim, syscall.SIGKILL)
				t.Log("all knew after", took)
				require.Less(t, took, 2*time.Second)
				requireFinished(t, survivors)
			})
		}
	})
}

func TestStoppedMemberIsLostInTime(t *testing.T) {
	testenv.Slow(t)
	survivors, _ := strike(t, spawn(t, 4, "tcp", "survive a stop"), 0, syscall.SIGSTOP)
	requireFinished(t, survivors)
}
