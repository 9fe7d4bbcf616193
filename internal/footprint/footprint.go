// Package footprint counts the memory that weft holds in this process outside Go's heap.
package footprint

import "sync/atomic"

// Bytes now held.
var (
	Mapped atomic.Int64 // segments and regions, our own and peers'; resident only where touched
	Pinned atomic.Int64 // registered with RDMA devices, once for each registration
)
