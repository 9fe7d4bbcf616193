// Package trace attaches to a running process and shows what it cannot see of itself: how long its
// threads wait for a CPU, and the round-trip times, retransmissions and changes of state of its TCP
// connections. A [Report] ends in a verdict, such as "waiting for a CPU" or "losing packets to 192.0.2.7".
//
// The process can be any program. It is not stopped or changed, and nothing is reported of any
// other. The recording is done by eBPF programs that are assembled for the running kernel, and
// that go when the [Tracer] is closed or the caller dies.
//
// It needs Linux 5.11 or later with BTF, and the capabilities CAP_BPF and CAP_PERFMON.
// docs/trace.md has the rules of the verdict and the limits.
package trace
