package group

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/internal/rdmatest"
	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

// moment is for what must not happen, or has to be blocked by then to be of interest.
const moment = 50 * time.Millisecond

var schedules = []Schedule{Auto, Sequential, BinomialTree, Chain, BinomialPipeline}

// childMain returns only if this process is not a member that a test has started.
var childMain = func() {}

func TestMain(m *testing.M) {
	childMain()
	testenv.ClearSettings()
	testenv.ClearLauncher()
	devices := testenv.Loopback()
	if rdmatest.InVM() {
		devices += "," + rdmatest.Port0
	}
	check(os.Setenv("WEFT_DEVICES", devices))
	m.Run()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func errOf[T any](_ T, err error) error { return err }

func eachTransport(t *testing.T, f func(t *testing.T, transport string)) {
	transports := []string{"tcp"}
	if rdmatest.InVM() {
		transports = []string{"rc"}
	} else if runtime.GOOS == "linux" {
		transports = append(transports, "shm")
	}
	for _, transport := range transports {
		t.Run(transport, func(t *testing.T) {
			leaktest.Check(t)
			f(t, transport)
		})
	}
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	t.Cleanup(cancel)
	return ctx
}

func watchdog(t *testing.T) context.Context { return within(t, 3*time.Minute) }

func newWorker(t *testing.T, c ucp.Config) *ucp.Worker {
	w, err := ucp.NewWorker(c)
	require.NoError(t, err)
	t.Cleanup(func() { _ = w.Close() }) // a test may leave sends to be abandoned
	return w
}

// inParallel returns what f gives for each number below n.
func inParallel(n int, f func(k int) error) []error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for k := range n {
		wg.Go(func() { errs[k] = f(k) })
	}
	wg.Wait()
	return errs
}

func async(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return result
}

// team is members within this process, each with a worker of its own.
type team struct {
	t       *testing.T
	ctx     context.Context
	workers []*ucp.Worker
	groups  []*Group
}

func newTeam(t *testing.T, n int, c ucp.Config) *team {
	root := testenv.Address()
	return assemble(t, n, c, func(rank int) Config { return Config{Rank: rank, Size: n, Root: root, Job: t.Name()} })
}

func assemble(t *testing.T, n int, c ucp.Config, config func(rank int) Config) *team {
	m := &team{t: t, ctx: watchdog(t), groups: make([]*Group, n)}
	for range n {
		m.workers = append(m.workers, newWorker(t, c))
	}
	require.NoError(t, errors.Join(inParallel(n, func(rank int) (err error) {
		m.groups[rank], err = Join(m.ctx, m.workers[rank], config(rank))
		return err
	})...))
	t.Cleanup(func() { m.all((*Group).Close) })
	return m
}

func (m *team) each(f func(g *Group) error) []error {
	return inParallel(len(m.groups), func(k int) error { return f(m.groups[k]) })
}

func (m *team) all(f func(g *Group) error) {
	m.t.Helper()
	require.NoError(m.t, errors.Join(m.each(f)...))
}

// awaitEnd returns g's error without making a call that could cause one.
func (m *team) awaitEnd(g *Group) error {
	select {
	case <-g.Done():
		return g.Err()
	case <-m.ctx.Done():
		return fmt.Errorf("%v has not ended", g)
	}
}

// reform keeps the team to these ranks.
func (m *team) reform(ranks ...int) {
	next := make([]*Group, len(ranks))
	require.NoError(m.t, errors.Join(inParallel(len(ranks), func(k int) (err error) {
		next[k], err = m.groups[ranks[k]].Reform(m.ctx)
		return err
	})...))
	m.groups = next
	for k, g := range next {
		require.Equal(m.t, [2]int{k, len(ranks)}, [2]int{g.Rank(), g.Size()})
	}
}

func requireFault(t *testing.T, err error, rank int, kind error) {
	t.Helper()
	var fault *MemberError
	require.ErrorAs(t, err, &fault)
	require.Equal(t, rank, fault.Rank, err)
	require.ErrorIs(t, err, kind)
	require.ErrorContains(t, err, fmt.Sprint("rank ", rank))
}

func payload(seed, size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(b) // never fails
	return b
}

// cast is one member's part in a multicast of want, which it checks. It goes through memory or streams.
func cast(ctx context.Context, g *Group, root int, want []byte, o MulticastOptions, streams bool) error {
	if g.Rank() == root && streams {
		return g.MulticastFrom(ctx, bytes.NewReader(want), int64(len(want)), o)
	} else if g.Rank() == root {
		return g.Multicast(ctx, want, o)
	}
	m, err := g.Probe(ctx, root)
	if err != nil {
		return err
	}
	got := make([]byte, m.Size())
	if streams {
		sink := bytes.NewBuffer(got[:0])
		err = m.CopyTo(ctx, sink)
		got = sink.Bytes()
	} else {
		err = m.Recv(ctx, got)
	}
	if err == nil && !bytes.Equal(got, want) {
		err = fmt.Errorf("%v: %d bytes from rank %d by %v arrived as %d others", g, len(want), root, o.Schedule, len(got))
	}
	return err
}

// exercise uses all that a group does, and checks the transport of its links.
func exercise(ctx context.Context, g *Group, transport string, size int) error {
	values, err := g.Exchange(ctx, payload(g.Rank(), g.Rank()))
	if err != nil {
		return err
	}
	for rank := range g.Size() {
		if !bytes.Equal(values[rank], payload(rank, rank)) {
			return fmt.Errorf("%v has the wrong value of rank %d", g, rank)
		}
	}
	for k, s := range schedules {
		if err := cast(ctx, g, k%g.Size(), payload(k, size), MulticastOptions{s, k%2 == 0}, (k+g.Rank())%2 == 0); err != nil {
			return err
		}
	}
	next := (g.Rank() + 1) % g.Size()
	for _, m := range []*mesh{&g.links, &g.endpoints} {
		if e, err := m.to(ctx, next); err != nil {
			return err
		} else if used := e.Plan().Routes[0].Transports[0]; used != transport {
			return fmt.Errorf("%v reaches rank %d over %s", g, next, used)
		}
	}
	return g.Barrier(ctx)
}
