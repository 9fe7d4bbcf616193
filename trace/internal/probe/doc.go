// Package probe records one process from inside Linux. It is empty on other systems.
//
// Its eBPF programs are assembled when it attaches, with the offsets of the running kernel and
// the identity of the process as constants. Programs on tracepoints keep bounded tables up to date.
// Iterators add what no event announces: the threads and sockets that are already there.
// Only descriptors hold any of it in the kernel, so nothing outlives the tracer.
package probe
