package main

import (
	"net/netip"

	"github.com/weft/weft/trace"
)

// traceJSON is a trace.Report with times in seconds, and lists that are never null.
type traceJSON struct {
	PID         int                   `json:"pid"`
	Name        string                `json:"name"`
	Seconds     float64               `json:"seconds"`
	Exited      bool                  `json:"exited"`
	Running     float64               `json:"running_seconds"`
	Woken       traceJSONWaits        `json:"woken"`
	Preempted   traceJSONWaits        `json:"preempted"`
	Connections []traceJSONConnection `json:"connections"`
	Unrecorded  uint64                `json:"unrecorded"`
	Verdict     []traceJSONFinding    `json:"verdict"`
}

type traceJSONWaits struct {
	Count   uint64            `json:"count"`
	Total   float64           `json:"total_seconds"`
	Longest float64           `json:"longest_seconds"`
	Buckets []traceJSONBucket `json:"buckets"`
}

type traceJSONBucket struct {
	From  float64 `json:"from_seconds"`
	Count uint64  `json:"count"`
	Total float64 `json:"total_seconds"`
}

type traceJSONConnection struct {
	Local         netip.AddrPort    `json:"local"`
	Remote        netip.AddrPort    `json:"remote"`
	State         string            `json:"state"`
	Changes       []traceJSONChange `json:"changes"`
	MinRTT        float64           `json:"min_rtt_seconds"`
	MeanRTT       float64           `json:"mean_rtt_seconds"`
	MaxRTT        float64           `json:"max_rtt_seconds"`
	Sent          uint64            `json:"sent"`
	Retransmitted uint64            `json:"retransmitted"`
	Spurious      uint64            `json:"spurious"`
	Stalls        uint64            `json:"stalls"`
	Dropped       uint64            `json:"dropped"`
	Received      uint64            `json:"received"`
	OutOfOrder    uint64            `json:"out_of_order"`
	Gaps          uint64            `json:"gaps"`
}

type traceJSONChange struct {
	At   float64 `json:"at_seconds"`
	From string  `json:"from"`
	To   string  `json:"to"`
}

type traceJSONFinding struct {
	Cause    trace.Cause `json:"cause"`
	Peer     netip.Addr  `json:"peer,omitzero"`
	Text     string      `json:"text"`
	Evidence string      `json:"evidence"`
}

func traceJSONOf(r trace.Report) traceJSON {
	return traceJSON{
		PID: r.PID, Name: r.Name, Seconds: r.Elapsed.Seconds(), Exited: r.Exited, Unrecorded: r.Unrecorded,
		Running: r.Running.Seconds(), Woken: traceJSONWaitsOf(r.Woken), Preempted: traceJSONWaitsOf(r.Preempted),
		Connections: traceEach(r.Connections, traceJSONConnectionOf),
		Verdict: traceEach(r.Verdict, func(f trace.Finding) traceJSONFinding {
			return traceJSONFinding{Cause: f.Cause, Peer: f.Peer, Text: f.String(), Evidence: f.Evidence}
		}),
	}
}

func traceJSONWaitsOf(w trace.Waits) traceJSONWaits {
	return traceJSONWaits{
		Count: w.Count, Total: w.Total.Seconds(), Longest: w.Longest.Seconds(),
		Buckets: traceEach(w.Buckets, func(b trace.Bucket) traceJSONBucket {
			return traceJSONBucket{From: b.From.Seconds(), Count: b.Count, Total: b.Total.Seconds()}
		}),
	}
}

func traceJSONConnectionOf(c trace.Connection) traceJSONConnection {
	return traceJSONConnection{
		Local: c.Local, Remote: c.Remote, State: c.State,
		Changes: traceEach(c.Changes, func(change trace.Change) traceJSONChange {
			return traceJSONChange{At: change.At.Seconds(), From: change.From, To: change.To}
		}),
		MinRTT: c.MinRTT.Seconds(), MeanRTT: c.MeanRTT.Seconds(), MaxRTT: c.MaxRTT.Seconds(),
		Sent: c.Sent, Retransmitted: c.Retransmitted, Spurious: c.Spurious, Stalls: c.Stalls, Dropped: c.Dropped,
		Received: c.Received, OutOfOrder: c.OutOfOrder, Gaps: c.Gaps,
	}
}

func traceEach[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for k, element := range list {
		converted[k] = convert(element)
	}
	return converted
}
