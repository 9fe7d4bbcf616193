package ucpnet

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/testenv"
)

const (
	roleVariable     = "UCPNET_TEST_ROLE"
	isolatedVariable = "UCPNET_TEST_ISOLATED"
)

// roles are what this program can be as a test's peer, given its arguments.
var roles = map[string]func(args []string){}

func init() {
	childMain = func() {
		if role := os.Getenv(roleVariable); role != "" {
			_, _ = fmt.Scanln() // its network is ready
			roles[role](os.Args[1:])
			os.Exit(0)
		}
	}
}

// child is a peer in a process of its own.
type child struct {
	*exec.Cmd
	in  io.Writer
	out *bufio.Reader
}

// spawn returns a child that waits for begin.
func spawn(t *testing.T, cloneFlags uintptr, role string, args ...string) *child {
	c := &child{Cmd: exec.Command("/proc/self/exe", args...)}
	c.Env, c.Stderr = append(os.Environ(), roleVariable+"="+role), os.Stderr
	c.SysProcAttr = &unix.SysProcAttr{Cloneflags: cloneFlags}
	var err error
	c.in, err = c.StdinPipe()
	require.NoError(t, err)
	out, err := c.StdoutPipe()
	require.NoError(t, err)
	c.out = bufio.NewReader(out)
	require.NoError(t, c.Start())
	t.Cleanup(func() { _, _ = c.Process.Kill(), c.Wait() })
	return c
}

// begin returns the child's first line.
func (c *child) begin(t *testing.T) string {
	require.NoError(t, errOf(fmt.Fprintln(c.in)))
	line, err := c.out.ReadString('\n')
	require.NoError(t, err)
	return strings.TrimSpace(line)
}

// inNewNetwork runs the test again, in a network namespace that has only loopback.
func inNewNetwork(t *testing.T, f func(*testing.T)) {
	if os.Getenv(isolatedVariable) != "" {
		ip(t, "link", "set", "lo", "up")
		f(t)
		return
	}
	testenv.Need(t, "iproute2", errOf(exec.LookPath("ip")))
	cmd := exec.Command("/proc/self/exe", "-test.v", "-test.timeout", long.String(), "-test.run", "^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	cmd.SysProcAttr = &unix.SysProcAttr{Cloneflags: unix.CLONE_NEWNET}
	var out strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &out
	testenv.Need(t, "a network namespace", cmd.Start())
	err := cmd.Wait()
	require.NoError(t, err, out.String())
	require.Contains(t, out.String(), "--- PASS: "+t.Name())
}

func ip(t *testing.T, args ...string) {
	out, err := exec.Command("ip", args...).CombinedOutput()
	require.NoError(t, err, "ip %v: %s", args, out)
}
