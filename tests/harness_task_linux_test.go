package tests

import (
	"bytes"
	"context"
	"encoding/json"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

// fullCount is n under TEST_FULL. Otherwise it is a tenth, and a tenth of that under the race detector.
func fullCount(n int) int {
	if testenv.Full() {
		return n
	}
	return unlessRace(n / 10)
}

// unlessRace is n, or a tenth under the race detector.
func unlessRace(n int) int {
	if cpu.Race {
		return n / 10
	}
	return n
}

// longHaul bounds a task that repeats something many thousands of times.
const longHaul = 20 * time.Minute

// childTask is a function that a parent can have a child run.
type childTask[A, R any] struct {
	name     string
	patience time.Duration
}

// childTasks is filled alike in both processes, as they are one program.
var childTasks = map[string]func(context.Context, *puppet, json.RawMessage) (json.RawMessage, error){}

// nothing is the argument or result of a task that has none.
type nothing struct{}

// newChildTask must be called to initialize a package's variable. A and R travel as JSON.
func newChildTask[A, R any](name string, f func(context.Context, *puppet, A) (R, error)) childTask[A, R] {
	childTasks[name] = func(ctx context.Context, p *puppet, raw json.RawMessage) (json.RawMessage, error) {
		var args A
		if err := json.Unmarshal(raw, &args); err != nil {
			return nil, err
		}
		result, err := f(ctx, p, args)
		if err != nil {
			return nil, err
		}
		return json.Marshal(result)
	}
	return childTask[A, R]{name: name}
}

func (k childTask[A, R]) long() childTask[A, R] {
	k.patience = longHaul
	return k
}

func (k childTask[A, R]) start(c *child, args A) {
	c.t.Helper()
	raw, err := json.Marshal(args)
	require.NoError(c.t, err)
	c.tell(order{Op: k.name, Args: raw, Patience: k.patience})
}

func (k childTask[A, R]) finish(c *child) (result R) {
	c.t.Helper()
	require.NoError(c.t, json.Unmarshal(c.answer().Result, &result))
	return result
}

func (k childTask[A, R]) run(c *child, args A) R {
	c.t.Helper()
	k.start(c, args)
	return k.finish(c)
}

// childSetup is what a child's worker differs in from the parent's usual one.
type childSetup struct {
	Transport         string
	Threshold, Budget int
}

func (s childSetup) option(c *ucp.Config) {
	c.RendezvousThreshold, c.MaxUnexpected, c.PeerTimeout = s.Threshold, s.Budget, -1
}

var openWired = newChildTask("open with a tripwire", func(_ context.Context, p *puppet, s childSetup) (_ nothing, err error) {
	p.w, err = ucp.NewWorker(config(s.Transport, s.option, p.tripper.option))
	return nothing{}, err
})

// host returns a worker that listens, as the b side of a pair that has no endpoint yet. It
// has no PeerTimeout unless options give one, so only the kernel's word can lose it a peer.
func (s childSetup) host(t *testing.T, options ...option) *pair {
	t.Helper()
	w := newWorker(t, s.Transport, append([]option{s.option}, options...)...)
	return &pair{t: t, ctx: bounded(t), transport: s.Transport, wb: w, l: listen(t, w)}
}

// spawn starts a child whose transports have a tripwire.
func (s childSetup) spawn(t *testing.T) *child {
	t.Helper()
	c := spawn(t, nil)
	openWired.run(c, s)
	return c
}

// admit has c dial p's listener, and returns that connection.
func (p *pair) admit(c *child) *pair {
	p.t.Helper()
	q := p.in(p.t)
	c.do(order{Op: "dial", Addr: p.l.Addr().String()})
	q.b = accept(p.t, p.l)
	requireCarrier(p.t, q.b, p.transport)
	return q
}

const motifPeriod = 4099 // a prime

var motifSource = sync.OnceValue(func() []byte {
	rng, b := rand.New(rand.NewPCG(3, 4)), make([]byte, motifPeriod)
	for i := range b {
		b[i] = byte(1 + rng.IntN(254))
	}
	return append(b, b...)
})

// motif is payload for children that live too briefly to make the noise, and for sizes
// beyond it. The bytes are the caller's own, and none is 0 or 0xff.
func motif(id, size int) []byte {
	b := make([]byte, size)
	drawMotif(b, id)
	return b
}

func motifCycle(id int) []byte { return motifSource()[id%motifPeriod*61%motifPeriod:][:motifPeriod] }

func drawMotif(b []byte, id int) {
	for cycle := motifCycle(id); len(b) > 0; {
		b = b[copy(b, cycle):]
	}
}

func checkMotif(b []byte, id int) error {
	for cycle, rest := motifCycle(id), b; len(rest) > 0; rest = rest[min(len(rest), motifPeriod):] {
		if n := min(len(rest), motifPeriod); !bytes.Equal(rest[:n], cycle[:n]) {
			return checkBytes(b, motif(id, len(b)))
		}
	}
	return nil
}

// checkWholeMotif checks that a receive filled all of b with message id.
func checkWholeMotif(info ucp.Info, b []byte, id int) error {
	if info.N != len(b) || info.Size != len(b) {
		return checkWhole(info, b, b)
	}
	return checkMotif(b, id)
}
