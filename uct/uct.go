// Package uct is weft's transport layer: the table of operations that a
// transport fills in and that ucp, or a program, calls.
//
// The table is two structs of funcs, [IfaceOps] and [EndpointOps]. A nil entry
// is not offered. A wrapper copies a table and overrides entries. [Open] checks
// a table and names what it lacks. Package emulate completes any table over its
// small required core, and package ucttest checks that it conforms.
//
// # Ownership
//
// An interface and its endpoints have one owner at a time: calls into the tables
// never overlap, though they may come from different goroutines. No entry waits
// for a peer, and operations and Progress allocate nothing in steady state.
//
// A transport calls its owner back, [Params.Accept] included, only from within
// Progress or ProgressActive. The exceptions are [Params.Wake], and the completions
// that a cancelling entry fires, such as Reclaim, Abort or Close. A call back may
// use any entry except the progress entries, Arm and the interface's Close.
//
// # Results
//
// An operation is done (nil), in progress ([ErrInProgress]: its [Completion] will
// fire exactly once), or refused with nothing sent ([ErrNoResource]). Any other
// error also means that nothing was sent. After Close, operations and attempts to
// connect give an error that matches net.ErrClosed.
//
// # Sleeping
//
// The owner calls Progress until it returns zero, then Arm. If that succeeds it
// may sleep until the interface's descriptor is readable or Wake is called.
package uct

import (
	"crypto/tls"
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
// ServerTLS apart, so a transport finds none.
type Params struct {
	// Accept takes the endpoints of peers that connect to the interface's Address.
	Accept AcceptFunc

	// Wake asks for a call of Progress soon. Any goroutine may call it at any
	// time, and it never blocks. A transport without Arm must call it at every
	// event, the return of room after a refusal included, and so lets its owner sleep.
	Wake func()

	// UseDevice reports whether the named network device may carry data. Any
	// goroutine may call it.
	UseDevice func(name string) bool

	// Memory holds the regions that peers may access.
	Memory *Domain

	// ServerTLS, unless it is nil, secures every connection that a transport with
	// [IfaceAttr.TLS] accepts.
	ServerTLS *tls.Config

	// Logger is for what no endpoint can report, such as a failed handshake.
	Logger *zap.Logger

	// Fallback counts that the transport has had to take a slower way, as when memory cannot be
	// registered. reason is a constant of the transport's, fit for a metric's label. Like an
	// up-call, it is called only from within the owner's calls.
	Fallback func(reason string)
}

// AcceptFunc takes ownership of a new endpoint and says where its events go.
// It must not use the endpoint before it returns, except to Close it.
type AcceptFunc func(EndpointOps) Upcalls

// MinShort is the least that a transport may give as the limit of AMShort.
const MinShort = 256

// Limits is the most data that one operation of each layout carries. A layout
// that is not offered has zero.
type Limits struct{ Short, Bcopy, Zcopy int }

// IfaceAttr gives an interface's limits, guarantees and costs. They do not change.
type IfaceAttr struct {
	// AM limits AMShortIov by its Short, and Tag the eager messages.
	AM, Put, Get, Tag Limits

	// MaxIov is the most pieces that a vector may have.
	MaxIov int

	// Immediate says that a remote memory operation has taken effect by the time it
	// returns. A transport that offers any without it needs its own Flush and Fence.
	Immediate bool

	// DeviceAtomics says that atomics are atomic only with others through the same
	// device, not with the target's processor. Package emulate then replaces them.
	DeviceAtomics bool

	// Local says that what the transport carries never leaves the host. TLS says that it
	// honours [Params.ServerTLS] and [Upcalls.ClientTLS]. A worker with TLS passes over a
	// transport that has neither.
	Local, TLS bool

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
