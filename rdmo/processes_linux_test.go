package rdmo

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/atomics"
	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/internal/rdmatest"
	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

const writerVariable = "RDMO_TEST_WRITER"

// writer is what a child is to append.
type writer struct {
	number, records int
	// One record in so many is a long one.
	longEvery, long int
}

// record begins with its writer and its number. All the rest follows from those.
func (w writer) record(b []byte, k int) []byte {
	size := k * 7919 % 90
	if k%w.longEvery == w.longEvery-1 {
		size = w.long >> (k / w.longEvery % 8)
	}
	b = order.AppendUint32(append(b[:0], byte(w.number)), uint32(k))
	return append(b, filled(byte(k+w.number)|1, size)...)
}

func init() {
	childMain = func() {
		var w writer
		var log Log
		var invitation string
		if n, _ := fmt.Sscan(os.Getenv(writerVariable), &w.number, &w.records, &w.longEvery, &w.long, &log.Region, &invitation); n == 0 {
			return
		}
		ctx := context.Background()
		worker, err := ucp.NewWorker(ucp.Config{})
		check(err)
		q, err := Dial(ctx, worker, invitation)
		check(err)
		var b []byte
		for k := range w.records {
			if b = w.record(b, k); k%1000 == 500 {
				check(errOf(q.Append(ctx, log, b, 0)))
			} else {
				check(q.PostAppend(ctx, log, b, 0))
			}
		}
		check(q.Flush(ctx))
		os.Exit(0)
	}
}

func (a area) spawn(w writer) *exec.Cmd {
	s, cmd := a.site, exec.Command("/proc/self/exe")
	task := fmt.Sprintln(w.number, w.records, w.longEvery, w.long, a.Region, s.invite())
	cmd.Env = append(os.Environ(), writerVariable+"="+task, "WEFT_TRANSPORTS="+s.transport, "GORACE=atexit_sleep_ms=0")
	cmd.Stderr = os.Stderr
	require.NoError(s.t, cmd.Start())
	s.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return cmd
}

// audit follows a log, in which every record must be whole and the next of its writer's.
type audit struct {
	t       *testing.T
	writers []writer
	counts  []int
	read    int64
	total   int
}

func newAudit(t *testing.T, writers []writer) *audit {
	return &audit{t: t, writers: writers, counts: make([]int, len(writers))}
}

// take checks the bytes from the last tail to a later one.
func (a *audit) take(b []byte) {
	a.read += int64(len(b))
	for want := []byte(nil); len(b) > 0; b = b[len(want):] {
		n := int(b[0])
		if n >= len(a.writers) {
			a.t.Fatalf("no record begins %d bytes before the tail at %d", len(b), a.read)
		}
		if want = a.writers[n].record(want, a.counts[n]); !bytes.HasPrefix(b, want) {
			a.t.Fatalf("record %d of writer %d is not at its place, or not whole", a.counts[n], n)
		}
		a.counts[n]++
		a.total++
	}
}

// follow takes what comes next.
func (a *audit) follow(log area) {
	tail, err := log.site.Wait(log.site.ctx, log.Log, a.read)
	require.NoError(a.t, err)
	a.take(log.bytes[TailSize:][a.read:tail])
}

func TestEightWriters(t *testing.T) {
	each := testenv.Count(125_000, 20_000)
	if rdmatest.InVM() {
		each = 1500
	} else if cpu.Race {
		each = testenv.Count(10_000, 3000)
	}
	eachSite(t, func(t *testing.T, s *site) {
		a := s.alloc(8 * (100*each + 4*large))
		var writers []writer
		var children []*exec.Cmd
		for k := range 8 {
			writers = append(writers, writer{k, each, each / 10, large})
			if rdmatest.InVM() {
				writers[k].long = large / 8
			}
			children = append(children, a.spawn(writers[k]))
		}
		reader := newAudit(t, writers)
		for reader.total < len(writers)*each {
			reader.follow(a)
		}
		for k, c := range children {
			require.NoError(t, c.Wait())
			require.Equal(t, each, reader.counts[k])
		}
		require.Len(t, a.records(), int(reader.read))
	})
}

// The victim's time goes nearly all to records that take many messages.
func TestWriterThatStopsOrDiesHoldsNobodyUp(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		const victims = 3
		a, writers := s.alloc(1<<30), []writer{{0, 0, math.MaxInt32, 0}}
		for k := range victims {
			writers = append(writers, writer{k + 1, 100, 2, 2 * large})
		}
		reader, q := newAudit(t, writers), s.queue()
		carryOn := func() {
			require.NoError(t, errOf(q.Append(s.ctx, a.Log, writers[0].record(nil, reader.counts[0]), 0)))
			reader.follow(a)
		}
		for _, w := range writers[1:] {
			victim := a.spawn(w)
			for reader.counts[w.number] == 0 {
				reader.follow(a)
			}
			require.NoError(t, victim.Process.Signal(syscall.SIGSTOP))
			carryOn()
			require.NoError(t, victim.Process.Kill())
			_ = victim.Wait() // it has been killed, unless it was very quick
			carryOn()
		}
		require.Equal(t, 2*victims, reader.counts[0])
	})
}

func TestRemoteReaderSeesOnlyWholeRecords(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		a, w := s.alloc(32<<20), writer{0, 1000, 10, 300_000}
		l, err := s.worker.Listen(anyPort)
		require.NoError(t, err)
		e, err := newWorker(t, ucp.Config{Allow: s.transport}).Dial(s.ctx, l.Ticket())
		require.NoError(t, err)
		require.NoError(t, errOf(l.Accept(s.ctx)))
		remote, err := e.Attach(s.ctx, a.region.Key())
		require.NoError(t, err)

		child, reader := a.spawn(w), newAudit(t, []writer{w})
		for reader.total < w.records {
			tail, err := remote.Atomic64(s.ctx, atomics.Add, 0, 0)
			require.NoError(t, err)
			b := make([]byte, int64(tail)-reader.read)
			require.NoError(t, remote.Get(s.ctx, b, TailSize+reader.read))
			reader.take(b)
		}
		require.NoError(t, child.Wait())
	})
}
