package perftest

import (
	"context"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.ClearSettings()
	m.Run()
}

func localTransports() []string {
	if runtime.GOOS == "linux" {
		return []string{"shm", "tcp"}
	}
	return []string{"tcp"}
}

// optionsOf reads flags by their short names. The last of a name counts.
func optionsOf(t testing.TB, line string) (o Options) {
	t.Helper()
	for words := strings.Fields(line); len(words) > 0; words = words[1:] {
		if words[0] == "--verify" {
			o.Verify = true
			continue
		}
		known := false
		for _, f := range flags {
			if f.name == words[0] {
				*f.text(&o), known = words[1], true
			}
		}
		require.True(t, known, words[0])
		words = words[1:]
	}
	return o
}

func jobOf(t testing.TB, line string) Job {
	t.Helper()
	j, err := optionsOf(t, line).Job()
	require.NoError(t, err, line)
	return j
}

// results is an Observer.
type results struct {
	all      []Result
	measured func() // unless it is nil, it is called for each
}

func (*results) Connected()           {}
func (*results) Interval(int, Result) {}
func (rs *results) Measured(r Result) {
	if rs.all = append(rs.all, r); rs.measured != nil {
		rs.measured()
	}
}

// watchdog ends a test that hangs with an error that no test expects.
func watchdog(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// startServer serves one client on loopback, in a goroutine.
func startServer(t *testing.T, h host) (address string, wait func() error) {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	h.loopback = true
	ctx, s, done := watchdog(t), Server{Status: func(string) {}, host: h}, make(chan error, 1)
	go func() {
		c, hello, err := s.awaitClient(ctx, l)
		if err == nil {
			err = s.attend(ctx, c, hello, ipOf(l.Addr()))
		}
		done <- err
	}()
	return l.Addr().String(), func() error { return <-done }
}

// play does j between two hosts in this process.
func play(t *testing.T, j Job, client, server host, out Observer) (clientErr, serverErr error) {
	t.Helper()
	address, wait := startServer(t, server)
	client.loopback = true
	clientErr = client.run(watchdog(t), j, address, newBudget(j, 1), out)
	return clientErr, wait()
}

// variants calls f with each test in each manner that it takes, at sizes that suit it.
func variants(t *testing.T, f func(t *testing.T, line string)) {
	for _, test := range Tests {
		manners := []string{"", "-E poll", "-E sleep", "-O 3"}
		for _, layout := range []string{"iov", "iov,iov", "contig,iov", "shortiov", "bcopy", "zcopy", "zcopy -O 3"} {
			manners = append(manners, "-s 20,1,979 -D "+layout)
		}
		var seen []Job
	manners:
		for _, manner := range manners {
			line := strings.TrimSpace("-t " + test.Name + " " + manner)
			j, err := optionsOf(t, line+" -x tcp").Job()
			for _, other := range seen {
				if other.equals(j) {
					continue manners
				}
			}
			if err == nil {
				seen = append(seen, j)
				t.Run(line, func(t *testing.T) { f(t, line) })
			}
		}
		require.NotEmpty(t, seen, test.Name)
	}
}
