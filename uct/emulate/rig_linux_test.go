package emulate_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/am"
	"github.com/weft/weft/transports/shm"
	"github.com/weft/weft/transports/tcp"
	"github.com/weft/weft/uct"
	"github.com/weft/weft/uct/emulate"
)

// side is a completed interface that records what happens to it.
type side struct {
	uct.IfaceOps
	memory   uct.Domain
	up       uct.Upcalls
	accepted []uct.EndpointOps
	failures []error
}

// rig is two sides, for the places where native and emulated entries meet.
type rig struct {
	*testing.T
	a, b side
}

func overShmAndTCP(t *testing.T, test func(*rig)) {
	over(t, shm.Transport(), test)
	over(t, tcp.Transport(), test)
}

func over(t *testing.T, transport uct.Transport, test func(*rig)) {
	t.Run(transport.Name, func(t *testing.T) {
		r := &rig{T: t}
		r.a.open(t, transport)
		r.b.open(t, transport)
		test(r)
	})
}

func (s *side) open(t *testing.T, transport uct.Transport) {
	s.up = uct.Upcalls{
		Receive: func(am.ID, uint64, []byte) bool { return true },
		Fail:    func(err error) { s.failures = append(s.failures, err) },
	}
	var err error
	s.IfaceOps, err = emulate.Open(transport, uct.Params{
		Memory:    &s.memory,
		UseDevice: func(name string) bool { return name == "lo" },
		Accept:    func(ep uct.EndpointOps) uct.Upcalls { s.accepted = append(s.accepted, ep); return s.up },
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
}

func (r *rig) until(done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); runtime.Gosched() {
		require.True(r, time.Now().Before(deadline), "timed out")
		r.a.Progress()
		r.b.Progress()
	}
}

// connect returns a's and b's ends of a new connection.
func (r *rig) connect() (ours, theirs uct.EndpointOps) {
	addr, err := r.b.Address()
	require.NoError(r, err)
	ours, err = r.a.Connect(addr, r.a.up)
	require.NoError(r, err)
	before := len(r.b.accepted)
	r.until(func() bool { return len(r.b.accepted) > before && ours.Room() > 0 })
	return ours, r.b.accepted[before]
}

// outcome is a completion for one operation.
type outcome struct {
	uct.Completion
	fired []error
}

func newOutcome() *outcome {
	o := new(outcome)
	o.Count, o.Func = 1, func(err error) { o.fired = append(o.fired, err) }
	return o
}

func (r *rig) await(o *outcome) error {
	r.Helper()
	r.until(func() bool { return len(o.fired) > 0 })
	return o.fired[0]
}

// run starts op, as often as it is refused, and returns its result.
func (r *rig) run(op func(*uct.Completion) error) (err error) {
	r.Helper()
	o := newOutcome()
	r.until(func() bool { err = op(&o.Completion); return err != uct.ErrNoResource })
	if err == uct.ErrInProgress {
		return r.await(o)
	}
	return err
}

const readWrite = uct.RemoteRead | uct.RemoteWrite

// expose registers size bytes at b, and attaches them through ep.
func (r *rig) expose(ep uct.EndpointOps, size int) (*uct.Region, uct.Target) {
	region, err := r.b.memory.Register(make([]byte, size), readWrite)
	require.NoError(r, err)
	at := uct.Target{Remote: new(uct.Remote)}
	require.NoError(r, r.run(func(done *uct.Completion) error { return ep.Attach(region.Key(), at.Remote, done) }))
	return region, at
}
