package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/trace"
)

const (
	traceBarWidth    = 20
	traceRowsPerHost = 8
)

func tracePrint(out *console, r trace.Report) {
	ending := ""
	if r.Exited {
		ending = ", and exited"
	}
	fmt.Fprintf(out, "\n%s (process %d) used %s of CPU time in %s%s.\n\n", r.Name, r.PID, traceTime(r.Running), traceTime(r.Elapsed), ending)
	tracePrintWaits(out, r.Woken, r.Preempted)
	fmt.Fprintln(out)
	tracePrintConnections(out, r.Connections)
	fmt.Fprintln(out)
	if r.Unrecorded > 0 {
		fmt.Fprintf(out, "%s %d events found no room, so threads, connections or changes are missing. Trace for less time.\n\n",
			out.paint(red, "Incomplete:"), r.Unrecorded)
	}
	for _, f := range r.Verdict {
		colour := red
		switch f.Cause {
		case trace.NoCause:
			colour = green
		case trace.Idle:
			colour = bold
		}
		fmt.Fprintf(out, "Verdict: %s\n  %s\n", out.paint(colour, f.String()), f.Evidence)
	}
}

func traceTime(d time.Duration) string {
	if d == 0 {
		return "0 s"
	}
	return perf.FormatLatency(d.Seconds())
}

// tracePrintWaits draws the two histograms side by side, without the buckets at either end that are empty in both.
func tracePrintWaits(out *console, woken, preempted trace.Waits) {
	first, last, most := len(woken.Buckets), -1, uint64(0)
	for k := range woken.Buckets {
		if n := max(woken.Buckets[k].Count, preempted.Buckets[k].Count); n > 0 {
			first, last, most = min(first, k), k, max(most, n)
		}
	}
	if most == 0 {
		fmt.Fprintln(out, "No thread waited for a CPU.")
		return
	}
	bar := func(b trace.Bucket) string {
		return fmt.Sprintf("%*d %s", len(fmt.Sprint(most)), b.Count, strings.Repeat("#", int((b.Count*traceBarWidth+most-1)/most)))
	}
	rows := [][]string{{"wait for a CPU", "after waking", "after preemption or yield"}}
	for k := first; k <= last; k++ {
		span := traceBound(woken.Buckets[k].From) + " or more"
		if k+1 < len(woken.Buckets) {
			span = "under " + traceBound(woken.Buckets[k+1].From)
		}
		rows = append(rows, []string{span, bar(woken.Buckets[k]), bar(preempted.Buckets[k])})
	}
	out.table(append(rows,
		[]string{"longest", traceTime(woken.Longest), traceTime(preempted.Longest)},
		[]string{"in all", traceTime(woken.Total), traceTime(preempted.Total)},
	)...)
}

// traceBound writes a round time without decimals.
func traceBound(d time.Duration) string {
	number, unit, _ := strings.Cut(traceTime(d), " ")
	whole, _, _ := strings.Cut(number, ".")
	return whole + " " + unit
}

func tracePrintConnections(out *console, connections []trace.Connection) {
	if len(connections) == 0 {
		fmt.Fprintln(out, "It had no TCP connections.")
		return
	}
	figures := [][]string{{"TCP peer", "local port", "RTT min", "mean", "max", "sent", "resent", "spurious", "dropped", "received", "out of order"}}
	states := [][]string{{"TCP peer", "local port", "states"}}
	for len(connections) > 0 {
		host := connections[0].Remote.Addr()
		n := slices.IndexFunc(connections, func(c trace.Connection) bool { return c.Remote.Addr() != host })
		if n < 0 {
			n = len(connections)
		}
		shown, rest := traceSelect(connections[:n])
		for _, c := range shown {
			peer, port := c.Remote.String(), fmt.Sprint(c.Local.Port())
			figures, states = append(figures, traceFigures(peer, port, c)), append(states, []string{peer, port, traceHistory(c)})
		}
		if len(rest) > 0 {
			peer, more := host.String(), fmt.Sprint(len(rest), " more")
			figures, states = append(figures, traceFigures(peer, more, traceSum(rest))), append(states, []string{peer, more, traceCensus(rest)})
		}
		connections = connections[n:]
	}
	out.table(figures...)
	fmt.Fprintln(out)
	out.table(states...)
}

// traceSelect gives rows of their own to a host's most troubled connections, and then to its busiest.
func traceSelect(connections []trace.Connection) (shown, rest []trace.Connection) {
	if len(connections) <= traceRowsPerHost {
		return connections, nil
	}
	trouble := func(c trace.Connection) uint64 { return c.Retransmitted + c.Dropped + c.Gaps }
	sorted := slices.SortedStableFunc(slices.Values(connections), func(a, b trace.Connection) int {
		return cmp.Or(cmp.Compare(trouble(b), trouble(a)), cmp.Compare(b.Sent+b.Received, a.Sent+a.Received))
	})
	return sorted[:traceRowsPerHost-1], sorted[traceRowsPerHost-1:]
}

func traceFigures(peer, port string, c trace.Connection) []string {
	row := []string{peer, port, "-", "-", "-"}
	if c.MaxRTT > 0 {
		row = []string{peer, port, traceTime(c.MinRTT), traceTime(c.MeanRTT), traceTime(c.MaxRTT)}
	}
	for _, n := range []uint64{c.Sent, c.Retransmitted, c.Spurious, c.Dropped, c.Received, c.OutOfOrder} {
		row = append(row, fmt.Sprint(n))
	}
	return row
}

// traceSum has what traceFigures shows. Each connection weighs the same in the mean.
func traceSum(connections []trace.Connection) (all trace.Connection) {
	var timed time.Duration
	for _, c := range connections {
		all.Sent += c.Sent
		all.Retransmitted += c.Retransmitted
		all.Spurious += c.Spurious
		all.Dropped += c.Dropped
		all.Received += c.Received
		all.OutOfOrder += c.OutOfOrder
		if c.MaxRTT > 0 {
			all.MinRTT, all.MeanRTT, all.MaxRTT = min(cmp.Or(all.MinRTT, c.MinRTT), c.MinRTT), all.MeanRTT+c.MeanRTT, max(all.MaxRTT, c.MaxRTT)
			timed++
		}
	}
	all.MeanRTT /= max(timed, 1)
	return all
}

func traceHistory(c trace.Connection) string {
	if len(c.Changes) == 0 {
		return c.State + " throughout"
	}
	// Changes that come in a burst share one time.
	stamp := func(k int) string { return fmt.Sprintf(" (%.2f s)", c.Changes[k].At.Seconds()) }
	history := c.Changes[0].From
	for k, change := range c.Changes {
		if history += " > " + change.To; k+1 == len(c.Changes) || stamp(k) != stamp(k+1) {
			history += stamp(k)
		}
	}
	return history
}

// traceCensus counts connections by their latest states.
func traceCensus(connections []trace.Connection) string {
	counts := make(map[string]int)
	for _, c := range connections {
		counts[c.State]++
	}
	var parts []string
	for state, n := range counts {
		parts = append(parts, fmt.Sprintf("%s: %d", state, n))
	}
	slices.Sort(parts)
	return strings.Join(parts, ", ")
}
