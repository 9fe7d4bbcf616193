// Package uct is weft's transport layer: the table of operations that a
// transport fills in and that ucp, or a program, calls.
//
// The table is two structs of funcs, [IfaceOps] and [EndpointOps]. A nil entry
// is not offered. A wrapper copies a table and overrides entries. [Open] checks
// a table and names what it lacks.
//
// # Ownership
//
// An interface and its endpoints have one owner at a time: calls into the tables
// never overlap, though they may come from different goroutines. No entry waits
// for a peer, and the sends and Progress allocate nothing in steady state.
//
// A transport calls its owner back only from within Progress or ProgressActive.
// The exceptions are [Params.Wake], and the completions that Reclaim and Close
// fire. A call back may use any entry except the progress entries,
// Arm and the interface's Close.
//
// # Results
//
// A send is done (nil), in progress ([ErrInProgress]: its [Completion] will fire
// exactly once), or refused with nothing sent ([ErrNoResource]). Any other error
// also means that nothing was sent.
//
// # Sleeping
//
// The owner calls Progress until it returns zero, then Arm. If that succeeds it
// may sleep until the interface's descriptor is readable or Wake is called.
package uct

import (
	"time"

	"go.uber.org/zap"
)

// Transport opens interfaces of one kind: shared memory, TCP, a third party's.
type Transport struct {
	// Name identifies the transport in settings, plans and tickets: up to 32
	// lower-case letters, digits and underscores.
	Name string

	// Open returns a new interface, which admits nobody yet. An error that matches
	// errors.ErrUnsupported says that this machine lacks something, and what.
	// Callers use the function [Open], which checks the table.
	Open func(Params) (IfaceOps, error)
}

// Params is what the owner hands to a transport. [Open] fills in the nil fields,
// so a transport finds none.
type Params struct {
	// Accept takes the endpoints of peers that connect to the interface's Address.
	Accept AcceptFunc

	// Wake asks for a call of Progress soon. Any goroutine may call it at any
	// time, and it never blocks. With it, a transport that has no descriptor
	// still lets its owner sleep.
	Wake func()

	// UseDevice reports whether the named network device may carry data. Any
	// goroutine may call it.
	UseDevice func(name string) bool

	// Logger is for what no endpoint can report, such as a failed handshake.
	Logger *zap.Logger
}

// AcceptFunc takes ownership of a new endpoint and says where its events go.
// It must not use the endpoint before it returns, except to Close it.
type AcceptFunc func(EndpointOps) Upcalls

// MinShort is the least that a transport may give as [IfaceAttr.MaxShort].
const MinShort = 256

// IfaceAttr gives an interface's limits and costs. They do not change.
type IfaceAttr struct {
	// MaxShort, MaxBcopy and MaxZcopy are the most data, header apart, that one
	// message of each layout carries. A layout that is not offered has zero.
	MaxShort, MaxBcopy, MaxZcopy int

	// MaxIov is the most pieces that AMShortIov and AMZcopy take.
	MaxIov int

	// Cost is what selection goes by.
	Cost Cost

	// Devices names the network devices that the transport could use, whatever
	// [Params.UseDevice] says of them.
	Devices []string
}

// Cost estimates that n bytes take Latency + Overhead + n/Bandwidth to arrive.
type Cost struct {
	Latency   time.Duration // of a message in flight
	Overhead  time.Duration // processor time that each message takes
	Bandwidth float64       // bytes per second; must be positive
}
