package perf

import (
	"github.com/weft/weft/atomics"
	"github.com/weft/weft/internal/perf/verify"
)

// Layout is how a payload is handed over, in ucx_perftest's words.
type Layout string

// Those of ucp, and those of uct.
const (
	Contig Layout = "contig"
	IOV    Layout = "iov"

	Short    Layout = "short"
	ShortIOV Layout = "shortiov"
	Bcopy    Layout = "bcopy"
	Zcopy    Layout = "zcopy"
)

// Wait is what a side does when it cannot go on.
type Wait string

const (
	// Poll makes progress without ever sleeping.
	Poll Wait = "poll"
	// Sleep makes ucp's blocking calls, or with uct arms the interface and sleeps at once.
	Sleep Wait = "sleep"
)

// Manner varies the runs of a connection. Both sides must have the same, and it is
// for whoever makes it to see that it suits their Patterns. The zero Manner is ucp's default.
type Manner struct {
	Window     int  // the most operations in flight, or zero for the Pattern's own
	Wait       Wait // empty for Sleep
	Send, Recv Layout
	Pieces     []int // the sizes of a vector's parts, or nil for one part
	Verify     bool
}

// InFlight returns how many operations of that shape may be in flight.
func (m Manner) InFlight(s Shape) int {
	switch {
	case s.Answered:
		return 1
	case m.Window > 0:
		return m.Window
	case s.Windowed:
		return Window
	}
	return 1
}

// Buffers returns how many buffers those operations need.
func (m Manner) Buffers(s Shape) int {
	if m.Verify {
		return m.InFlight(s)
	}
	return 1
}

// Cut returns the parts of b, which is a payload or the end of one.
func (m Manner) Cut(b []byte) [][]byte {
	var parts [][]byte
	for i := len(m.Pieces) - 1; i > 0 && len(b) > m.Pieces[i]; i-- {
		at := len(b) - m.Pieces[i]
		parts, b = append([][]byte{b[at:]}, parts...), b[:at]
	}
	return append([][]byte{b}, parts...)
}

// RegionSize returns how much memory is lent for o.
func (m Manner) RegionSize(o Order) int {
	return (m.Buffers(o.Pattern.Shape())*int(o.Size))&^7 + 8
}

// MarkAt returns the offset of the byte that a side of PutPingPong watches. The bytes of a put
// land in no order, so a payload that is to be verified is followed by a fence and a put of its own.
func (m Manner) MarkAt(size int) int {
	if m.Verify {
		return size
	}
	return size - 1
}

// Mark returns that byte's value after so many iterations.
func Mark(laps int) byte { return byte(laps) }

// Audit returns the checks of a run, given its number on the connection.
func (m Manner) Audit(o Order, run uint64) verify.Audit {
	shape := o.Pattern.Shape()
	return verify.Audit{
		Run:   verify.Run{Number: run, Size: int(o.Size)},
		Round: m.InFlight(shape), Put: shape.Op == OpPut, Atomic: shape.Atomic,
	}
}

// Instruction returns the atomic of o's runs that are not verified. A compare-and-swap
// succeeds on new memory, and leaves it so.
func (o Order) Instruction() atomics.Instruction {
	in := atomics.Instruction{Op: o.Pattern.Shape().Atomic, Width: uint8(o.Size)}
	if in.Op != atomics.CompareAndSwap {
		in.Value = 1
	}
	return in
}

// Question returns the number of the client's payload in an iteration that is answered.
func Question(lap int) int { return 2 * lap }

// Answer returns that of the server's.
func Answer(lap int) int { return 2*lap + 1 }
