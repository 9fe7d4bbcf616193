package perftest

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/am"
	"github.com/weft/weft/atomics"
	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/transports/tcp"
	"github.com/weft/weft/uct"
)

// damager is tcp, but spoils one of the payloads that its side sends, puts or gets, or one of its atomics.
type damager struct {
	countdown atomic.Int32 // the operation that takes it to zero is the one
}

// leastLength tells the payloads, which have 1,000 bytes, from all else.
const leastLength = 900

func (d *damager) hits(length int) bool { return length >= leastLength && d.countdown.Add(-1) == 0 }

// spoil flips one bit of a copy, beyond any header.
func spoil(parts ...[]byte) []byte {
	b := bytes.Join(parts, nil)
	b[len(b)-100] ^= 4
	return b
}

func partsOf(iov []uct.Buffer) (parts [][]byte, length int) {
	for _, b := range iov {
		parts, length = append(parts, b.Data), length+len(b.Data)
	}
	return parts, length
}

func (d *damager) bytes(b []byte) []byte {
	if d.hits(len(b)) {
		return spoil(b)
	}
	return b
}

func (d *damager) iov(iov []uct.Buffer) []uct.Buffer {
	if parts, length := partsOf(iov); d.hits(length) {
		return []uct.Buffer{{Data: spoil(parts...)}}
	}
	return iov
}

func (d *damager) pack(pack func([]byte) int) func([]byte) int {
	return func(dst []byte) int { return copy(dst, d.bytes(dst[:pack(dst)])) }
}

func (d *damager) instruction(in atomics.Instruction) atomics.Instruction {
	if d.hits(leastLength) {
		in.Value += 2
	}
	return in
}

// endpoint has a get land in a spoilt copy of its buffer, and so nowhere.
func (d *damager) endpoint(ep uct.EndpointOps) uct.EndpointOps {
	ops := ep
	ops.AMShort = func(id am.ID, header uint64, data []byte) error { return ep.AMShort(id, header, d.bytes(data)) }
	ops.AMShortIov = func(id am.ID, header uint64, iov [][]byte) error {
		return ep.AMShort(id, header, d.bytes(slices.Concat(iov...)))
	}
	ops.AMBcopy = func(id am.ID, header uint64, pack func([]byte) int) error {
		return ep.AMBcopy(id, header, d.pack(pack))
	}
	ops.AMZcopy = func(id am.ID, header uint64, iov []uct.Buffer, done *uct.Completion) error {
		return ep.AMZcopy(id, header, d.iov(iov), done)
	}
	ops.PutShort = func(data []byte, to uct.Target) error { return ep.PutShort(d.bytes(data), to) }
	ops.PutBcopy = func(pack func([]byte) int, to uct.Target) error { return ep.PutBcopy(d.pack(pack), to) }
	ops.PutZcopy = func(iov []uct.Buffer, to uct.Target, done *uct.Completion) error {
		return ep.PutZcopy(d.iov(iov), to, done)
	}
	ops.GetShort = func(dst []byte, from uct.Target, done *uct.Completion) error {
		return ep.GetShort(d.bytes(dst), from, done)
	}
	ops.GetBcopy = func(unpack func([]byte), size int, from uct.Target, done *uct.Completion) error {
		return ep.GetBcopy(func(data []byte) { unpack(d.bytes(data)) }, size, from, done)
	}
	ops.GetZcopy = func(iov []uct.Buffer, from uct.Target, done *uct.Completion) error {
		return ep.GetZcopy(d.iov(iov), from, done)
	}
	ops.AtomicPost = func(in atomics.Instruction, at uct.Target) error { return ep.AtomicPost(d.instruction(in), at) }
	ops.AtomicFetch = func(in atomics.Instruction, at uct.Target, old *uint64, done *uct.Completion) error {
		return ep.AtomicFetch(d.instruction(in), at, old, done)
	}
	return ops
}

func (d *damager) open(p uct.Params) (uct.IfaceOps, error) {
	accepting := func(accept uct.AcceptFunc) uct.AcceptFunc {
		return func(ep uct.EndpointOps) uct.Upcalls { return accept(d.endpoint(ep)) }
	}
	p.Accept = accepting(p.Accept)
	inner, err := tcp.Transport().Open(p)
	ops := inner
	ops.Connect = func(address []byte, up uct.Upcalls) (uct.EndpointOps, error) {
		ep, err := inner.Connect(address, up)
		return d.endpoint(ep), err
	}
	ops.Dial = func(hostport string, up uct.Upcalls) (uct.EndpointOps, error) {
		ep, err := inner.Dial(hostport, up)
		return d.endpoint(ep), err
	}
	ops.Listen = func(at netip.AddrPort, accept uct.AcceptFunc) (uct.ListenerOps, error) {
		return inner.Listen(at, accepting(accept))
	}
	return ops, err
}

func TestVerifyFindsOneSpoiltOperation(t *testing.T) {
	const iterations = 5
	variants(t, func(t *testing.T, line string) {
		shape := jobOf(t, line+" -x tcp").Tests[0].Pattern.Shape()
		if !strings.Contains(line, "-s ") && shape.Op != perf.OpAtomic {
			line += " -s 1000"
		}
		j := jobOf(t, line+" -x tcp -n 5 -w 0 --verify")
		for side := range j.Tests[0].Pattern.MessagesPerLap() { // the client, and the server if it answers
			for _, which := range []int32{2, iterations} {
				var d damager
				var hosts [2]host
				d.countdown.Store(which)
				hosts[side].transports = []uct.Transport{{Name: "tcp", Open: d.open}}
				var out results
				clientErr, serverErr := play(t, j, hosts[0], hosts[1], &out)
				require.LessOrEqual(t, d.countdown.Load(), int32(0), "nothing was spoilt: %v", clientErr)
				require.ErrorContains(t, clientErr, "verification failed", "side %d, operation %d", side, which)
				require.ErrorContains(t, serverErr, "verification failed", "side %d, operation %d", side, which)
				assert.Empty(t, out.all)
			}
		}
	})
}

// So it is --verify that finds the damage, and nothing below it.
func TestDamagePassesWithoutVerify(t *testing.T) {
	var d damager
	d.countdown.Store(2)
	clientErr, serverErr := play(t, jobOf(t, "-t tag_bw -s 1000 -x tcp -n 5 -w 0"), host{transports: []uct.Transport{{Name: "tcp", Open: d.open}}}, host{}, new(results))
	require.NoError(t, clientErr)
	require.NoError(t, serverErr)
	assert.Negative(t, d.countdown.Load())
}
