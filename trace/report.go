package trace

import (
	"net/netip"
	"time"
)

// Report is what a process did during a trace. The structs in it may gain fields.
type Report struct {
	// PID is the id of the process in the caller's namespace.
	PID int
	// Name is what it was called at Attach, with "?" for anything unprintable.
	Name string
	// Elapsed is the time since Attach.
	Elapsed time.Duration
	// Exited is whether it has ended.
	Exited bool

	// Running is the time that its threads spent on CPUs, summed.
	Running time.Duration
	// Woken are their waits for a CPU after being woken or created. Preempted are those after
	// losing or yielding one with work left to do. Both include waits that are not over.
	Woken, Preempted Waits

	// Connections are its TCP connections, open and closed, in the order of Remote and then Local.
	Connections []Connection

	// Unrecorded counts events for which the bounded tables had no room.
	// Unless it is zero, threads, connections or changes are missing.
	Unrecorded uint64

	// Verdict has a finding for each cause. If there is none it has one, Idle or NoCause.
	Verdict []Finding
}

// Waits is a histogram of waits for a CPU.
type Waits struct {
	Count          uint64
	Total, Longest time.Duration
	// Buckets ascend, include the empty ones, and have the same bounds throughout a Report.
	Buckets []Bucket
}

// Bucket has the waits of at least From that are too short for the next bucket.
type Bucket struct {
	From  time.Duration
	Count uint64
	Total time.Duration
}

// Connection is a TCP connection. Its counts are for the time of the trace.
type Connection struct {
	// Local and Remote are as the process's network namespace has them. IPv4 is never in its mapped form.
	Local, Remote netip.AddrPort
	// State is the latest, by the kernel's name: "ESTABLISHED", "FIN_WAIT1", "CLOSE" and so on.
	State string
	// Changes are in the order in which they happened.
	Changes []Change

	// MinRTT, MeanRTT and MaxRTT are of TCP's smoothed round-trip time,
	// read whenever a segment arrives. They are zero if it has none.
	MinRTT, MeanRTT, MaxRTT time.Duration

	// Sent counts segments with data, repeats included. Retransmitted counts those repeats and
	// repeats of SYN and FIN, and Spurious the ones that the peer says it already had.
	Sent, Retransmitted, Spurious uint64
	// Stalls counts retransmissions that ended 100 ms or more of silence.
	Stalls uint64
	// Dropped counts packets that this host's firewall or queue discarded on their way out.
	Dropped uint64

	// Received counts segments with data, and OutOfOrder those that came ahead of one that was missing.
	Received, OutOfOrder uint64
	// Gaps counts the times that segments began to wait for a missing one.
	Gaps uint64
}

// Change is a connection's step from one state to another.
type Change struct {
	// At is the time since Attach.
	At       time.Duration
	From, To string
}

// Finding is one line of a verdict.
type Finding struct {
	Cause Cause
	// Peer is the host, for LosingPacketsTo and LosingPacketsFrom.
	Peer netip.Addr
	// Evidence gives the figures, in words that may change.
	Evidence string
}

// String is the finding in plain words, without the evidence.
func (f Finding) String() string {
	if f.Peer.IsValid() {
		return string(f.Cause) + " " + f.Peer.String()
	}
	return string(f.Cause)
}

// Cause is a kind of finding. More may be added, and the thresholds may change.
type Cause string

// The causes.
const (
	// WaitingForCPU means that threads were ready to run, and were kept from it.
	WaitingForCPU Cause = "waiting for a CPU"
	// LosingPacketsTo means that what the process sends does not all arrive.
	LosingPacketsTo Cause = "losing packets to"
	// LosingPacketsFrom means that what it is sent arrives with gaps. Reordering looks the same.
	LosingPacketsFrom Cause = "losing packets from"
	// Idle means that it did too little to judge.
	Idle Cause = "idle"
	// NoCause means that it was at work, and that none of the others held.
	NoCause Cause = "neither waiting for a CPU nor losing packets"
)
