package rc

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/internal/rdmatest"
	"github.com/weft/weft/uct"
)

const everything = uct.RemoteRead | uct.RemoteWrite | uct.RemoteAtomic

// rig is two interfaces, whose insides a test may look at.
type rig struct {
	t         *testing.T
	x, y      *iface
	next      *side    // that y has accepted
	fallbacks []string // of both
}

// side is an endpoint, and what has happened to it.
type side struct {
	uct.EndpointOps
	inside  *endpoint
	inbox   [][]byte
	failure error
}

func (s *side) upcalls() uct.Upcalls {
	return uct.Upcalls{Fail: func(err error) { s.failure = err }, Receive: func(_ am.ID, _ uint64, data []byte) bool {
		s.inbox = append(s.inbox, bytes.Clone(data))
		return true
	}}
}

// newRig puts the interfaces on the VM's two ports, or both on one of a real machine's.
func newRig(t *testing.T) *rig {
	ports := [2]string{rdmatest.Port0, rdmatest.Port1}
	if port := rdmatest.Port(t, Transport()); !rdmatest.InVM() {
		ports = [2]string{port, port}
	}
	leaktest.Check(t)
	r := &rig{t: t}
	r.x, r.y = r.open(ports[0]), r.open(ports[1])
	return r
}

func (r *rig) open(port string) (i *iface) {
	i, err := newIface(uct.Params{UseDevice: rdmatest.Only(port), Memory: new(uct.Domain), Logger: zaptest.NewLogger(r.t, zaptest.Level(zap.WarnLevel)), Accept: func(ops uct.EndpointOps) uct.Upcalls {
		r.next = &side{EndpointOps: ops}
		return r.next.upcalls()
	}, Fallback: func(reason string) { r.fallbacks = append(r.fallbacks, reason) }})
	require.NoError(r.t, err)
	r.t.Cleanup(func() { require.NoError(r.t, i.close()) })
	return i
}

func (r *rig) until(what string, done func() bool) {
	r.t.Helper()
	for start := time.Now(); !done(); {
		require.Less(r.t, time.Since(start), 30*time.Second, "waiting for "+what)
		if r.x.progress()+r.y.progress() == 0 {
			time.Sleep(50 * time.Microsecond)
		}
	}
}

func (r *rig) dial() *side {
	addr, err := r.y.address()
	require.NoError(r.t, err)
	a := new(side)
	a.EndpointOps, err = r.x.connect(addr, a.upcalls())
	require.NoError(r.t, err)
	a.inside = r.x.endpoints.Back()
	return a
}

func (r *rig) pair() (a, b *side) {
	return r.accept(r.dial())
}

// accept finishes the dial that a has begun.
func (r *rig) accept(a *side) (_, b *side) {
	r.next = nil
	r.until("the connection", func() bool { return r.next != nil || a.failure != nil })
	require.NoError(r.t, a.failure)
	b = r.next
	b.inside = r.y.connections[a.inside.name.twin()]
	r.talk(a, b)
	return a, b
}

// outcome follows one operation.
type outcome struct {
	uct.Completion
	over bool
}

// start makes a call as soon as there is room.
func (r *rig) start(call func(*uct.Completion) error) *outcome {
	o := new(outcome)
	o.Count, o.Func = 1, func(error) { o.over = true }
	r.until("room", func() bool {
		err := call(&o.Completion)
		if err != uct.ErrNoResource && err != uct.ErrInProgress {
			o.Done(err)
		}
		return err != uct.ErrNoResource
	})
	return o
}

func (r *rig) wait(o *outcome) error {
	r.t.Helper()
	r.until("a completion", func() bool { return o.over })
	require.Zero(r.t, o.Count)
	return o.Err
}

func (r *rig) do(call func(*uct.Completion) error) error { return r.wait(r.start(call)) }

func (r *rig) send(s *side, data []byte) {
	require.NoError(r.t, r.do(func(*uct.Completion) error { return s.AMShort(1, 0, data) }))
}

func (r *rig) talk(a, b *side) {
	for _, way := range [][2]*side{{a, b}, {b, a}} {
		r.send(way[0], []byte("hello"))
		require.NoError(r.t, r.do(way[0].Flush))
		require.Equal(r.t, [][]byte{[]byte("hello")}, way[1].inbox)
		way[1].inbox = nil
	}
}

func (r *rig) alloc(i *iface, size int) *uct.Region {
	region, err := i.params.Memory.Alloc(size, everything)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { require.NoError(r.t, region.Close()) })
	return region
}

func (r *rig) attach(a *side, region *uct.Region) uct.Target {
	remote := new(uct.Remote)
	require.NoError(r.t, r.do(func(done *uct.Completion) error { return a.Attach(region.Key(), remote, done) }))
	return uct.Target{Remote: remote}
}

func noise(b []byte, seed byte) []byte {
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b) // it cannot fail
	return b
}

func whole(b []byte) []uct.Buffer { return []uct.Buffer{{Data: b}} }
