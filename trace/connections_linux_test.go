package trace

import (
	"cmp"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/testenv"
)

func TestConnectionFromBeforeCountsFromTheAttach(t *testing.T) {
	l := listen(t, "127.0.0.1:0")
	a, b := connect(t, l)
	silent, _ := connect(t, l)
	exchange(a, b, 5)
	tracer := attachTo(t, os.Getpid())
	exchange(a, b, 20)

	r := reportOf(t, tracer)
	assert.Len(t, r.Connections, 4)
	for _, conn := range []net.Conn{a, b} {
		c := find(t, r, conn)
		assert.Equal(t, "ESTABLISHED", c.State)
		assert.Empty(t, c.Changes)
		assert.EqualValues(t, 20, c.Sent-c.Retransmitted)
		assert.GreaterOrEqual(t, c.Received, uint64(20))
		assert.Less(t, c.Received, uint64(25))
	}
	c := find(t, r, silent)
	assert.Zero(t, c.Sent)
	var info *unix.TCPInfo
	require.NoError(t, must(silent.SyscallConn()).Control(func(fd uintptr) { info = must(unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)) }))
	assert.Equal(t, time.Duration(info.Rtt)*time.Microsecond, c.MeanRTT)
}

// closed waits for the end of all connections, which the kernel may reach after the calls have returned.
func closed(t *testing.T, tracer *Tracer) (r Report) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if r = reportOf(t, tracer); !slices.ContainsFunc(r.Connections, func(c Connection) bool { return c.State != "CLOSE" }) {
			return r
		}
		require.True(t, time.Now().Before(deadline), "still open: %+v", r.Connections)
	}
}

func TestWholeLifeOfAConnection(t *testing.T) {
	for name, address := range map[string]string{"IPv4": "127.0.0.1:0", "IPv6": "[::1]:0"} {
		t.Run(name, func(t *testing.T) {
			early := listen(t, address)
			tracer := attachTo(t, os.Getpid())
			for _, l := range []*net.TCPListener{early, listen(t, address)} {
				a, b := connect(t, l)
				exchange(a, b, 3)
				require.NoError(t, a.CloseWrite())
				must(io.ReadAll(b))
				require.NoError(t, b.Close())
				must(io.ReadAll(a))
				require.NoError(t, a.Close())

				r := closed(t, tracer)
				dialed, accepted := find(t, r, a), find(t, r, b)
				assert.Equal(t, []string{"CLOSE", "SYN_SENT", "ESTABLISHED", "FIN_WAIT1", "FIN_WAIT2", "CLOSE"}, states(dialed))
				assert.Equal(t, []string{"LISTEN", "SYN_RECV", "ESTABLISHED", "CLOSE_WAIT", "LAST_ACK", "CLOSE"}, states(accepted))
				assert.True(t, slices.IsSortedFunc(dialed.Changes, func(a, b Change) int { return cmp.Compare(a.At, b.At) }))
				assert.Positive(t, dialed.Changes[0].At)
				assert.Less(t, dialed.Changes[4].At, reportOf(t, tracer).Elapsed)
				assert.GreaterOrEqual(t, accepted.Received, uint64(3))
			}
		})
	}
}

func TestMappedAddressesAreShownAsIPv4(t *testing.T) {
	l, tracer := listen(t, "127.0.0.1:0"), attachTo(t, os.Getpid())
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		testenv.Lacks(t, err)
	}
	defer unix.Close(fd)
	to := addrPort(l.Addr())
	require.ErrorIs(t, unix.Connect(fd, &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}), unix.EINPROGRESS)
	accepted := must(l.Accept())
	defer accepted.Close()

	connections := reportOf(t, tracer).Connections
	require.Len(t, connections, 2)
	assert.Equal(t, connections[0].Local, connections[1].Remote)
	assert.Equal(t, connections[0].Remote, connections[1].Local)
}

func TestConnectionsThatCarryNothing(t *testing.T) {
	l, tracer := listen(t, "127.0.0.1:0"), attachTo(t, os.Getpid())
	_, held := connect(t, l)
	_, shut := connect(t, l)
	_, reset := connect(t, l)
	unaccepted := dial(t, l)
	require.NoError(t, shut.Close())
	require.NoError(t, reset.SetLinger(0))
	require.NoError(t, reset.Close())
	require.NoError(t, l.Close())
	_, err := net.Dial("tcp", l.Addr().String())
	require.ErrorIs(t, err, unix.ECONNREFUSED)

	r := reportOf(t, tracer)
	assert.Equal(t, []string{"LISTEN", "SYN_RECV", "ESTABLISHED"}, states(find(t, r, held)))
	assert.Contains(t, states(find(t, r, shut)), "FIN_WAIT1")
	assert.Equal(t, []string{"LISTEN", "SYN_RECV", "ESTABLISHED", "CLOSE"}, states(find(t, r, reset)))
	assert.False(t, slices.ContainsFunc(r.Connections, func(c Connection) bool { return c.Remote == addrPort(unaccepted.LocalAddr()) }))
	assert.True(t, slices.ContainsFunc(r.Connections, func(c Connection) bool {
		return c.Remote == addrPort(l.Addr()) && slices.Equal(states(c), []string{"CLOSE", "SYN_SENT", "CLOSE"})
	}), "the refused dial")
}

// The kernel gives each of these the memory of one before.
func TestShortConnectionsAreKeptApart(t *testing.T) {
	const n = 300
	l, tracer := listen(t, "127.0.0.1:0"), attachTo(t, os.Getpid())
	for range n {
		a, b := connect(t, l)
		exchange(a, b, 1)
		require.NoError(t, a.Close())
		require.NoError(t, b.Close())
	}
	r := reportOf(t, tracer)
	assert.Len(t, r.Connections, 2*n)
	assert.Zero(t, r.Unrecorded)
	for _, c := range r.Connections {
		require.Positive(t, c.Sent, "%+v", c)
		require.LessOrEqual(t, c.Sent-1, c.Retransmitted, "%+v", c)
	}
}

func TestSharedListenerGivesEachProcessItsOwn(t *testing.T) {
	l := listen(t, "127.0.0.1:0")
	file := must(l.File())
	defer file.Close()
	cmd := self("acceptor")
	cmd.ExtraFiles = []*os.File{file}
	acceptor := spawn(t, cmd)
	tracer := attachTo(t, acceptor.Process.Pid)

	a, b := connect(t, l)
	exchange(a, b, 3)
	acceptor.begin()
	theirs := dial(t, l)
	must(theirs.Write([]byte{1}))
	acceptor.await()

	connections := reportOf(t, tracer).Connections
	require.Len(t, connections, 1)
	assert.Equal(t, addrPort(theirs.LocalAddr()), connections[0].Remote)
	assert.Equal(t, []string{"LISTEN", "SYN_RECV", "ESTABLISHED", "FIN_WAIT1"}, states(connections[0])[:4])
}

func TestWhatFindsNoRoomIsCounted(t *testing.T) {
	usual := limits
	defer func() { limits = usual }()
	limits.Sockets = 4
	l, tracer := listen(t, "127.0.0.1:0"), attachTo(t, os.Getpid())
	connect(t, l)
	connect(t, l)
	assert.Zero(t, reportOf(t, tracer).Unrecorded)
	connect(t, l)
	r := reportOf(t, tracer)
	assert.Len(t, r.Connections, 4)
	assert.Positive(t, r.Unrecorded)

	limits = usual
	limits.Threads = 1
	threads := spawn(t, self("threads"))
	tracer = attachTo(t, threads.Process.Pid)
	threads.begin()
	threads.await()
	assert.Positive(t, reportOf(t, tracer).Unrecorded)
}
