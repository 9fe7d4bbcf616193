// Package perf measures messages and remote memory access between two processes,
// through the public API of package ucp. A Client drives each measurement and a
// process that runs Serve, usually a Peer, plays the other side.
//
// The loops do the work of ucx_perftest's tests, so that the figures compare: each
// side has one buffer to send from and one to receive into, matches one exact tag,
// leaves the payload alone unless the Pattern says otherwise, and reads the cycle
// counter once per iteration. A Job ends by the clock, not at a count, so it
// takes about as long on a slow machine as on a fast one.
//
// The commonest Patterns have plain loops, which know only the default Manner and so
// ask nothing per iteration. Everything else is done by the general loops.
package perf

import (
	"fmt"
	"slices"
	"time"

	"github.com/weft/weft/internal/perf/stopwatch"
	"github.com/weft/weft/ucp"
)

const (
	// Window is how many sends, and how many receives, a Stream keeps in flight.
	Window = 32
	// MaxSize is the largest message that can be measured.
	MaxSize = 1 << 30
	// MB is the unit of bandwidth figures, in bytes.
	MB = 1 << 20
)

// Ranks are the percentiles that a Result gives.
var Ranks = [...]float64{50, 99, 99.9}

// Result is one measurement.
type Result struct {
	Size     int           // of each message, in bytes
	Messages int           // in both directions together
	Elapsed  time.Duration // for all of them
	// Percentiles are the seconds per message at each of Ranks, over all iterations.
	Percentiles [len(Ranks)]float64
	Route       ucp.Route // the way that the messages went
	Costs       Costs
}

func resultOf(reading *stopwatch.Reading, p Pattern, size int) Result {
	r := Result{Size: size, Messages: reading.Laps * p.MessagesPerLap(), Elapsed: reading.Elapsed}
	for i, rank := range Ranks {
		r.Percentiles[i] = stopwatch.Percentile(rank, reading) / float64(p.MessagesPerLap())
	}
	return r
}

// Latency returns the mean seconds per message: for PingPong, half a round trip.
func (r Result) Latency() float64 { return r.Elapsed.Seconds() / float64(r.Messages) }

// Median returns the median seconds per message. Unlike the mean, it ignores the
// moments when a process had no CPU.
func (r Result) Median() float64 { return r.Percentiles[0] }

// Rate returns messages per second.
func (r Result) Rate() float64 { return float64(r.Messages) / r.Elapsed.Seconds() }

// Bandwidth returns MB per second.
func (r Result) Bandwidth() float64 { return r.Rate() * float64(r.Size) / MB }

// CheckTransport returns an error unless the named transport, and no other,
// carried the messages.
func (r Result) CheckTransport(name string) error {
	used := r.Route.Transports
	if len(used) == 0 || slices.ContainsFunc(used, func(t string) bool { return t != name }) {
		return fmt.Errorf("messages of %s went over %q, not %s", FormatSize(r.Size), used, name)
	}
	return nil
}

// routeOf returns the route of an operation of the given size, or the zero Route
// if the plan has none.
func routeOf(p ucp.Plan, op string, size int) ucp.Route {
	var found ucp.Route
	for _, r := range p.Routes {
		if r.Op == op && found.MinSize <= r.MinSize && r.MinSize <= size {
			found = r
		}
	}
	return found
}
