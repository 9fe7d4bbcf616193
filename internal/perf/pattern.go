package perf

import (
	"fmt"

	"github.com/weft/weft/atomics"
)

// Pattern is a kind of traffic. Each is named here with the test of ucx_perftest
// whose work it does. Package uctperf does some of them on uct.
type Pattern uint8

const (
	// PingPong has one tagged message in flight, and each is answered by its like: tag_lat.
	PingPong Pattern = iota + 1
	// Stream sends tagged messages one way, a Window at a time. Its time ends when
	// the peer confirms that it has received everything: tag_bw.
	Stream
	// ActivePingPong is PingPong with active messages, each sent by the handler of
	// the one before: ucp_am_lat.
	ActivePingPong
	// ActiveStream is Stream with active messages, whose handler only counts: ucp_am_bw.
	ActiveStream
	// Put writes to the peer's Alloc memory, a Window at a time, and then flushes: ucp_put_bw.
	Put
	// Get reads the peer's Alloc memory, one operation at a time: ucp_get.
	Get
	// FetchAdd adds to a word of the peer's Alloc memory, one operation at a time: ucp_fadd.
	FetchAdd
	// TouchedPingPong is PingPong with each payload written by its sender and read by
	// its receiver. ucx_perftest has no such test.
	TouchedPingPong
	// TouchedStream is the same for Stream. Each message in flight has a buffer of its
	// own, so large ones go fewer at a time.
	TouchedStream
	// SyncPingPong is PingPong with sends that finish only once they are received: tag_sync_lat.
	SyncPingPong
	// SyncStream is the same for Stream: tag_sync_bw.
	SyncStream
	// BytePingPong is PingPong on a connection of package ucpnet: stream_lat.
	BytePingPong
	// ByteStream writes one way on such a connection: stream_bw.
	ByteStream
	// PutPingPong has each side put when it sees the last byte of the other's put change: ucp_put_lat.
	PutPingPong
	// AddPingPong is the same with an atomic add: add_lat. Only uct has it.
	AddPingPong
	// Add is FetchAdd for those who do not need the old value, a Window at a time: ucp_add.
	Add
	// Swap is FetchAdd with a swap: ucp_swap.
	Swap
	// CompareAndSwap is FetchAdd with a compare-and-swap that succeeds: ucp_cswap.
	CompareAndSwap
)

// Op is a kind of operation. All but OpBytes are named as in ucp.Route.
type Op string

// The operations.
const (
	OpTag    Op = "tag"
	OpActive Op = "am"
	OpBytes  Op = "stream"
	OpPut    Op = "put"
	OpGet    Op = "get"
	OpAtomic Op = "atomic"
)

// Shape describes a Pattern.
type Shape struct {
	Op       Op
	Atomic   atomics.Op // for OpAtomic
	Sync     bool       // a send finishes only once it is received
	Answered bool       // an iteration is one operation each way
	Windowed bool       // unless the Manner says otherwise, a Window of them are in flight, not one
}

// Remote reports whether the server lends memory.
func (s Shape) Remote() bool { return s.Op == OpPut || s.Op == OpGet || s.Op == OpAtomic }

// Mutual reports whether both sides lend memory, and watch it for the other's access.
func (s Shape) Mutual() bool { return s.Remote() && s.Answered }

var shapes = map[Pattern]Shape{
	PingPong:        {Op: OpTag, Answered: true},
	Stream:          {Op: OpTag, Windowed: true},
	TouchedPingPong: {Op: OpTag, Answered: true},
	TouchedStream:   {Op: OpTag},
	SyncPingPong:    {Op: OpTag, Sync: true, Answered: true},
	SyncStream:      {Op: OpTag, Sync: true, Windowed: true},
	ActivePingPong:  {Op: OpActive, Answered: true},
	ActiveStream:    {Op: OpActive, Windowed: true},
	BytePingPong:    {Op: OpBytes, Answered: true},
	ByteStream:      {Op: OpBytes},
	PutPingPong:     {Op: OpPut, Answered: true},
	Put:             {Op: OpPut, Windowed: true},
	Get:             {Op: OpGet},
	AddPingPong:     {Op: OpAtomic, Atomic: atomics.Add, Answered: true},
	Add:             {Op: OpAtomic, Atomic: atomics.Add, Windowed: true},
	FetchAdd:        {Op: OpAtomic, Atomic: atomics.Add},
	Swap:            {Op: OpAtomic, Atomic: atomics.Swap},
	CompareAndSwap:  {Op: OpAtomic, Atomic: atomics.CompareAndSwap},
}

// Shape is zero for an unknown Pattern.
func (p Pattern) Shape() Shape { return shapes[p] }

// MessagesPerLap returns how many messages or operations make one iteration of p.
func (p Pattern) MessagesPerLap() int {
	if shapes[p].Answered {
		return 2
	}
	return 1
}

func (p Pattern) touched() bool { return p == TouchedPingPong || p == TouchedStream }

// Order asks the server for one run.
type Order struct {
	Pattern Pattern
	Size    int64
}

// Check returns an error unless the Pattern is known and can have that size.
func (o Order) Check() error {
	shape, known := shapes[o.Pattern]
	least := int64(1)
	if (shape.Op == OpTag || shape.Op == OpActive) && !o.Pattern.touched() {
		least = 0
	}
	switch {
	case !known:
		return fmt.Errorf("unknown traffic pattern %d", o.Pattern)
	case shape.Op == OpAtomic && o.Size != 4 && o.Size != 8:
		return fmt.Errorf("an atomic has 4 or 8 bytes, not %d", o.Size)
	case o.Size < least || o.Size > MaxSize:
		return fmt.Errorf("message size %d is not between %d B and %s", o.Size, least, FormatSize(MaxSize))
	}
	return nil
}
