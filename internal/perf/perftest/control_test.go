package perftest

import (
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/fuzztest"
	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

// greet is a client that has sent these lines.
func greet(t *testing.T, address, lines string) *control {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, lines)
	require.NoError(t, err)
	return newControl(conn, "the server")
}

// The greeting is spelt out, since builds of different ages must meet.
const greeting = `{"protocol":"weft perf 1","job":{"test":"tag_lat","transport":"tcp"}}` + "\n"

func TestServerRefusesAJobBeyondItsBounds(t *testing.T) {
	for hello, want := range map[string]string{
		`{"protocol":"weft perf 2\u001b","job":{}}`:                         "the client speaks",
		`{"protocol":"weft perf 1"}`:                                        "the client speaks",
		`{"protocol":"weft perf 1","job":{"threads":"100000"}}`:             "from 1 to 64",
		`{"protocol":"weft perf 1","job":{"size":"1000g"}}`:                 "at most 1 GiB",
		`{"protocol":"weft perf 1","job":{"size":"1g","threads":"64"}}`:     "MiB on each side",
		`{"protocol":"weft perf 1","job":{"test":"\u001b]0;gotcha\u0007"}}`: "no such test",
	} {
		address, wait := startServer(t, host{})
		c := greet(t, address, hello+"\n")
		answer, err := c.recv()
		require.NoError(t, err)
		assert.Contains(t, answer.Error, want)
		require.NoError(t, c.send(message{Bye: true}))
		err = wait()
		require.ErrorContains(t, err, want)
		fuzztest.Printable(t, err)
	}
}

func TestServerRefusesARunOutsideTheJob(t *testing.T) {
	for _, test := range []string{"tag_lat", "am_lat"} {
		j := jobOf(t, "-x tcp -s 8 -t "+test)
		j.Sizes = []int{4096} // the server is told of the options alone
		clientErr, serverErr := play(t, j, host{}, host{}, new(results))
		require.ErrorContains(t, serverErr, "4096 bytes is not in the client's job")
		require.ErrorContains(t, clientErr, "the server says: traffic pattern")
	}
}

func TestServersWorkerAdmitsOnlyItsClient(t *testing.T) {
	address, wait := startServer(t, host{})
	c := greet(t, address, greeting)
	answer, err := c.recv()
	require.NoError(t, err)
	w, err := ucp.NewWorker(ucp.Config{Devices: testenv.Loopback()})
	require.NoError(t, err)
	defer w.Close()
	_, err = w.Dial(watchdog(t), (&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(answer.Ways[0].Port)}).String())
	require.ErrorIs(t, err, ucp.ErrRejected)
	require.NoError(t, c.send(message{Bye: true}))
	require.NoError(t, wait())
}

func TestServerEndsWhateverItsClientDoes(t *testing.T) {
	for then, want := range map[string]string{
		"":                              "it has been silent",
		"junk\n":                        "does not speak",
		strings.Repeat("x", maxMessage): "too long",
		`{"bye":true,"error":"a\u001b[2J\nb"}` + "\n": "the client says: a?[2J; b",
	} {
		t.Run(want, func(t *testing.T) {
			leaktest.Check(t)
			h := host{}
			if then == "" {
				h.beat = 10 * time.Millisecond
			}
			address, wait := startServer(t, h)
			greet(t, address, greeting+then)
			err := wait()
			require.ErrorContains(t, err, want)
			fuzztest.Printable(t, err)
		})
	}
}

func TestClientEndsWhateverItsServerDoes(t *testing.T) {
	const bye = `{"bye":true}` + "\n"
	for lines, want := range map[string]string{
		"":                    "it has been silent",
		"SSH-2.0-OpenSSH\r\n": "does not speak",
		bye:                   "has ended the session",
	} {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		go func() {
			if conn, err := l.Accept(); err == nil {
				_, _ = io.WriteString(conn, lines)
				_, _ = io.Copy(io.Discard, conn)
				conn.Close()
			}
		}()
		h, j := host{loopback: true}, jobOf(t, "-t tag_lat")
		if lines == "" {
			h.beat = 10 * time.Millisecond
		}
		require.ErrorContains(t, h.run(watchdog(t), j, l.Addr().String(), newBudget(j, 1), new(results)), want)
		require.NoError(t, l.Close())
	}
}

func TestBeatsKeepALongRunAlive(t *testing.T) {
	h := host{beat: 100 * time.Millisecond}
	out := results{measured: func() { time.Sleep(2 * silentBeats * h.beat) }}
	clientErr, serverErr := play(t, jobOf(t, "-t tag_lat -n 1 -w 0"), h, h, &out)
	require.NoError(t, clientErr)
	require.NoError(t, serverErr)
}
