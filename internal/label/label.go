// Package label names weft's goroutines in profiles: each has the pprof label "weft", whose
// value is its role.
package label

import (
	"context"
	"runtime/pprof"
)

// Role is what a goroutine is for.
type Role struct{ labels context.Context }

// The roles.
var (
	Progress    = newRole("progress")    // polls for a worker while no caller does
	Handler     = newRole("handler")     // runs the user's handlers, and polls between them
	Pulse       = newRole("pulse")       // heartbeats and timeouts
	Handshake   = newRole("handshake")   // TLS and Authorize
	Calibration = newRole("calibration") // measures the machine, once
	SHM         = newRole("shm")
	TCP         = newRole("tcp")
	RC          = newRole("rc")
	UCPNet      = newRole("ucpnet")
	RDMO        = newRole("rdmo")
	Group       = newRole("group")
)

func newRole(name string) Role {
	return Role{pprof.WithLabels(context.Background(), pprof.Labels("weft", name))}
}

// Take gives the role to the calling goroutine, which must be weft's own, and to those that it
// starts. It drops the labels of whichever caller happened to start it, and allocates nothing.
func (r Role) Take() { pprof.SetGoroutineLabels(r.labels) }

// Go calls f on a new goroutine with the role.
func (r Role) Go(f func()) {
	go func() {
		r.Take()
		f()
	}()
}
