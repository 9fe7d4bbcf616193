package trace

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/testenv"
)

const roleVariable = "WEFT_TEST_ROLE"

// With a role, this program is a child. Once it has said "ready", it does its part for each line of input.
func TestMain(m *testing.M) {
	role := os.Getenv(roleVariable)
	if role == "" {
		os.Exit(m.Run())
	}
	time.AfterFunc(time.Minute, func() { log.Fatal("the child has outlived its test") })
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println("done") {
		switch role {
		case "acceptor": // of the listener that it has inherited
			conn := must(must(net.FileListener(os.NewFile(3, "listener"))).Accept())
			must(io.CopyN(conn, conn, 1))
			_ = conn.Close()
		case "threads":
			runThreads()
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func attachTo(t *testing.T, pid int) *Tracer {
	t.Helper()
	tracer, err := Attach(pid)
	if errors.Is(err, os.ErrPermission) || errors.Is(err, errors.ErrUnsupported) {
		testenv.Lacks(t, err)
	}
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, tracer.Close()) })
	return tracer
}

func reportOf(t *testing.T, tracer *Tracer) Report {
	t.Helper()
	r, err := tracer.Report()
	require.NoError(t, err)
	return r
}

type child struct {
	*exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func self(role string) *exec.Cmd {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env = append(os.Environ(), roleVariable+"="+role, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// spawn returns after the child's first line.
func spawn(t *testing.T, cmd *exec.Cmd) *child {
	t.Helper()
	c := &child{Cmd: cmd, in: must(cmd.StdinPipe()), out: bufio.NewReader(must(cmd.StdoutPipe()))}
	cmd.Stderr = os.Stderr
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	must(c.out.ReadString('\n'))
	return c
}

func (c *child) begin() { must(fmt.Fprintln(c.in)) }
func (c *child) await() { must(c.out.ReadString('\n')) }

// listen is as Go's default, which is multipath TCP where the kernel has it.
func listen(t *testing.T, address string) *net.TCPListener {
	t.Helper()
	l, err := net.Listen("tcp", address)
	if errors.Is(err, unix.EADDRNOTAVAIL) || errors.Is(err, unix.EAFNOSUPPORT) {
		testenv.Lacks(t, err)
	}
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l.(*net.TCPListener)
}

func dial(t *testing.T, l net.Listener) *net.TCPConn {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", l.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn.(*net.TCPConn)
}

func connect(t *testing.T, l *net.TCPListener) (dialed, accepted *net.TCPConn) {
	t.Helper()
	dialed, accepted = dial(t, l), must(l.AcceptTCP())
	t.Cleanup(func() { _ = accepted.Close() })
	return dialed, accepted
}

// exchange sends a byte there and back, n times.
func exchange(a, b io.ReadWriter, n int) {
	for range n {
		must(a.Write([]byte{1}))
		must(io.CopyN(b, b, 1))
		must(io.CopyN(io.Discard, a, 1))
	}
}

func addrPort(a net.Addr) netip.AddrPort { return netip.MustParseAddrPort(a.String()) }

// find returns the one record of conn.
func find(t *testing.T, r Report, conn net.Conn) Connection {
	t.Helper()
	matches := slices.DeleteFunc(slices.Clone(r.Connections), func(c Connection) bool {
		return c.Local != addrPort(conn.LocalAddr()) || c.Remote != addrPort(conn.RemoteAddr())
	})
	require.Len(t, matches, 1, "%v to %v among %+v", conn.LocalAddr(), conn.RemoteAddr(), r.Connections)
	return matches[0]
}

// states lists where a connection has been.
func states(c Connection) (all []string) {
	for k, change := range c.Changes {
		if k == 0 {
			all = append(all, change.From)
		}
		all = append(all, change.To)
	}
	return all
}
