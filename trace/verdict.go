package trace

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"
)

// The thresholds. docs/trace.md gives the reason for each.
const (
	slowWakeup       = 500 * time.Microsecond // a bound of the histogram
	minDelay         = 20 * time.Millisecond
	delayOfElapsed   = 0.02
	delayOfDemand    = 0.25
	minLosses        = 3
	lostOfSent       = 0.001
	disorderOfIntake = 0.01
	idleOfElapsed    = 0.001
)

func judge(r Report) []Finding {
	verdict := judgeCPU(r)
	hosts := make(map[netip.Addr][]Connection)
	for _, c := range r.Connections {
		hosts[c.Remote.Addr()] = append(hosts[c.Remote.Addr()], c)
	}
	for _, host := range slices.SortedFunc(maps.Keys(hosts), netip.Addr.Compare) {
		verdict = append(verdict, judgeHost(host, hosts[host])...)
	}
	switch {
	case verdict != nil:
		return verdict
	case share(r.Running, r.Elapsed) < idleOfElapsed && !slices.ContainsFunc(r.Connections, active):
		return []Finding{{Cause: Idle, Evidence: fmt.Sprintf("it ran for %v in %v and had no TCP traffic, so trace it while it is slow",
			rounded(r.Running), rounded(r.Elapsed))}}
	}
	all := sum(r.Connections)
	return []Finding{{Cause: NoCause, Evidence: fmt.Sprintf("its threads ran for %v and were kept waiting for %v; %d of %d segments sent were lost",
		rounded(r.Running), rounded(delay(r)), lost(all), all.Sent)}}
}

// delay is the waiting that others caused. Waking takes a while even on an idle CPU.
func delay(r Report) time.Duration {
	d := r.Preempted.Total
	for _, b := range r.Woken.Buckets {
		if b.From >= slowWakeup {
			d += b.Total
		}
	}
	return d
}

func judgeCPU(r Report) []Finding {
	d, demand := delay(r), r.Running+r.Woken.Total+r.Preempted.Total
	if d < minDelay || share(d, r.Elapsed) < delayOfElapsed || share(d, demand) < delayOfDemand {
		return nil
	}
	return []Finding{{Cause: WaitingForCPU, Evidence: fmt.Sprintf("its threads were kept waiting for %v, %.0f%% of the time that they wanted to run, and up to %v at once",
		rounded(d), 100*share(d, demand), rounded(max(r.Woken.Longest, r.Preempted.Longest)))}}
}

// judgeHost looks at the sum, which shows loss that is spread over short connections,
// and then at each, which shows a bad one among busy ones.
func judgeHost(host netip.Addr, connections []Connection) (findings []Finding) {
	views := append([]Connection{sum(connections)}, connections...)
	if k := slices.IndexFunc(views, losesOutbound); k >= 0 {
		c := views[k]
		evidence := fmt.Sprintf("%d lost, of %d segments sent%s", lost(c), c.Sent, scope(c))
		if c.Dropped > 0 {
			evidence += fmt.Sprintf("; this host's own firewall or queue dropped %d", c.Dropped)
		}
		if c.Stalls > 0 {
			evidence += fmt.Sprintf("; stalls of 100 ms or more: %d", c.Stalls)
		}
		findings = append(findings, Finding{Cause: LosingPacketsTo, Peer: host, Evidence: evidence})
	}
	if k := slices.IndexFunc(views, losesInbound); k >= 0 {
		c := views[k]
		findings = append(findings, Finding{Cause: LosingPacketsFrom, Peer: host, Evidence: fmt.Sprintf(
			"%d of %d segments received%s came out of order, behind %d gaps; trace the sender to rule out reordering", c.OutOfOrder, c.Received, scope(c), c.Gaps)})
	}
	return findings
}

// lost leaves out what was sent again for nothing, as a tail-loss probe is when an acknowledgement is only late.
func lost(c Connection) uint64 { return c.Retransmitted - c.Spurious + c.Dropped }

func losesOutbound(c Connection) bool {
	return lost(c) >= minLosses && (share(lost(c), c.Sent) >= lostOfSent || c.Stalls >= minLosses+c.Spurious)
}

func losesInbound(c Connection) bool {
	return c.Gaps >= minLosses && share(c.OutOfOrder, c.Received) >= disorderOfIntake
}

func active(c Connection) bool { return c.Sent+c.Received+c.Retransmitted > 0 || len(c.Changes) > 0 }

// sum adds up the counts. The result has no addresses.
func sum(connections []Connection) (all Connection) {
	for _, c := range connections {
		all.Sent += c.Sent
		all.Retransmitted += c.Retransmitted
		all.Spurious += c.Spurious
		all.Stalls += c.Stalls
		all.Dropped += c.Dropped
		all.Received += c.Received
		all.OutOfOrder += c.OutOfOrder
		all.Gaps += c.Gaps
	}
	return all
}

func scope(c Connection) string {
	if !c.Remote.IsValid() {
		return ""
	}
	return fmt.Sprintf(" between ports %d and %d", c.Local.Port(), c.Remote.Port())
}

func share[T time.Duration | uint64](part, whole T) float64 {
	return float64(part) / float64(max(whole, 1))
}

// rounded keeps three digits.
func rounded(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}
