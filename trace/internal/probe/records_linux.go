package probe

import (
	"time"
	"unsafe"
)

// The structs here are shared with the programs. They have no padding, and
// times are nanoseconds of the kernel's monotonic clock.

// identity tells a process from all others.
type identity struct {
	// Handle is the address of its struct pid, which is not reused while a pidfd is open.
	Handle    uint64
	GlobalPID uint32 // in the first PID namespace
	PID       uint32 // in the tracer's
	Name      [16]byte
}

const (
	identitySize      = int16(unsafe.Sizeof(identity{}))
	identityHandle    = int16(unsafe.Offsetof(identity{}.Handle))
	identityGlobalPID = int16(unsafe.Offsetof(identity{}.GlobalPID))
	identityPID       = int16(unsafe.Offsetof(identity{}.PID))
	identityName      = int16(unsafe.Offsetof(identity{}.Name))
)

// thread is what a thread has been doing, and since when. Its key is the address of its task_struct.
type thread struct{ Doing, Since uint64 }

// The values of thread.Doing.
const (
	asleep = iota
	running
	woken
	preempted
)

const (
	threadSize  = int16(unsafe.Sizeof(thread{}))
	threadDoing = int16(unsafe.Offsetof(thread{}.Doing))
	threadSince = int16(unsafe.Offsetof(thread{}.Since))
)

// Bounds holds the shortest wait of each bucket.
var Bounds = [...]time.Duration{0, 1e3, 2e3, 5e3, 1e4, 2e4, 5e4, 1e5, 2e5, 5e5, 1e6, 2e6, 5e6, 1e7, 2e7, 5e7, 1e8, 2e8, 5e8, 1e9}

// Bucket counts waits and sums their lengths.
type Bucket struct{ Count, Total uint64 }

// Waits is a histogram by Bounds.
type Waits struct {
	Longest uint64
	Buckets [len(Bounds)]Bucket
}

// Totals is kept for each CPU, and summed in a Snapshot.
type Totals struct {
	Running          uint64
	Woken, Preempted Waits
	// Unrecorded counts the events for which a table had no room.
	Unrecorded uint64
}

const (
	bucketSize       = int16(unsafe.Sizeof(Bucket{}))
	bucketCount      = int16(unsafe.Offsetof(Bucket{}.Count))
	bucketTotal      = int16(unsafe.Offsetof(Bucket{}.Total))
	waitsLongest     = int16(unsafe.Offsetof(Waits{}.Longest))
	waitsBuckets     = int16(unsafe.Offsetof(Waits{}.Buckets))
	totalsSize       = int16(unsafe.Sizeof(Totals{}))
	totalsRunning    = int16(unsafe.Offsetof(Totals{}.Running))
	totalsWoken      = int16(unsafe.Offsetof(Totals{}.Woken))
	totalsPreempted  = int16(unsafe.Offsetof(Totals{}.Preempted))
	totalsUnrecorded = int16(unsafe.Offsetof(Totals{}.Unrecorded))
)

// Counter follows one of a socket's 32-bit counters, past its wrapping.
type Counter struct{ First, Last uint64 }

// Growth is how much it has counted under observation.
func (c Counter) Growth() uint64 { return c.Last - c.First }

// Change is a step between two of the kernel's TCP states.
type Change struct {
	At       uint64
	From, To uint32
}

// maxChanges leaves room to spare: a connection's whole life takes five.
const maxChanges = 8

// socketKey stays unique when the kernel gives a socket's memory to another. A
// socket's cookie would too, but not every kernel lets an iterator ask for one.
type socketKey struct{ Address, FirstSeen uint64 }

// Socket is one TCP connection.
type Socket struct {
	// Owned is zero while the connection has only arrived at a port on which the
	// process listens: another process may share the port, and accept it.
	Owned uint64

	LocalIP, RemoteIP     [16]byte // IPv4 in its mapped form
	LocalPort, RemotePort uint16
	FirstState            uint32

	Sent, Retransmitted, Spurious, Received, OutOfOrder Counter

	Dropped, Stalls, Gaps uint64
	InGap                 uint64 // whether the last segment found others waiting out of order
	QuietSince            uint64 // the last arrival or stall

	RTTCount, RTTSum, RTTMin, RTTMax uint64 // in microseconds

	Changed uint64 // the number of Changes in use
	Changes [maxChanges]Change
}

const (
	socketKeySize      = int16(unsafe.Sizeof(socketKey{}))
	socketKeyFirstSeen = int16(unsafe.Offsetof(socketKey{}.FirstSeen))

	counterFirst = int16(unsafe.Offsetof(Counter{}.First))
	counterLast  = int16(unsafe.Offsetof(Counter{}.Last))

	changeSize = int16(unsafe.Sizeof(Change{}))
	changeAt   = int16(unsafe.Offsetof(Change{}.At))
	changeFrom = int16(unsafe.Offsetof(Change{}.From))
	changeTo   = int16(unsafe.Offsetof(Change{}.To))

	socketSize          = int16(unsafe.Sizeof(Socket{}))
	socketOwned         = int16(unsafe.Offsetof(Socket{}.Owned))
	socketLocalIP       = int16(unsafe.Offsetof(Socket{}.LocalIP))
	socketRemoteIP      = int16(unsafe.Offsetof(Socket{}.RemoteIP))
	socketLocalPort     = int16(unsafe.Offsetof(Socket{}.LocalPort))
	socketRemotePort    = int16(unsafe.Offsetof(Socket{}.RemotePort))
	socketFirstState    = int16(unsafe.Offsetof(Socket{}.FirstState))
	socketSent          = int16(unsafe.Offsetof(Socket{}.Sent))
	socketRetransmitted = int16(unsafe.Offsetof(Socket{}.Retransmitted))
	socketSpurious      = int16(unsafe.Offsetof(Socket{}.Spurious))
	socketReceived      = int16(unsafe.Offsetof(Socket{}.Received))
	socketOutOfOrder    = int16(unsafe.Offsetof(Socket{}.OutOfOrder))
	socketDropped       = int16(unsafe.Offsetof(Socket{}.Dropped))
	socketStalls        = int16(unsafe.Offsetof(Socket{}.Stalls))
	socketGaps          = int16(unsafe.Offsetof(Socket{}.Gaps))
	socketInGap         = int16(unsafe.Offsetof(Socket{}.InGap))
	socketQuietSince    = int16(unsafe.Offsetof(Socket{}.QuietSince))
	socketRTTCount      = int16(unsafe.Offsetof(Socket{}.RTTCount))
	socketRTTSum        = int16(unsafe.Offsetof(Socket{}.RTTSum))
	socketRTTMin        = int16(unsafe.Offsetof(Socket{}.RTTMin))
	socketRTTMax        = int16(unsafe.Offsetof(Socket{}.RTTMax))
	socketChanged       = int16(unsafe.Offsetof(Socket{}.Changed))
	socketChanges       = int16(unsafe.Offsetof(Socket{}.Changes))
)
