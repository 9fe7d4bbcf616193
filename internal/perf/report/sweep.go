package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/internal/perf/perftest"
)

// Sweep writes a table for each server or peer, with a line for each size.
type Sweep struct {
	Out   io.Writer
	Paint Paint
	Job   perftest.Job

	tables int
	ping   perftest.Result // an overview's tag_lat, until its tag_bw comes
}

// Connected begins a table.
func (s *Sweep) Connected() {
	if s.tables++; s.tables > 1 {
		fmt.Fprintln(s.Out)
	}
	times := []string{"latency", "p99"}
	if !s.Job.IsOverview() {
		fmt.Fprintln(s.Out, s.Paint(bold, s.Job.Tests[0].Name+": "+about(s.Job))+"\n")
		times = percentileNames
	}
	fmt.Fprintln(s.Out, s.Paint(bold, sweepLine("", "size", times, "rate", "bandwidth", "protocol")))
}

func sweepLine(transport, size string, times []string, rate, bandwidth, protocol string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%-4s %8s", transport, size)
	for _, time := range times {
		fmt.Fprintf(&b, " %9s", time)
	}
	fmt.Fprintf(&b, " %10s %12s   %s", rate, bandwidth, protocol)
	return b.String()
}

// Interval writes nothing.
func (*Sweep) Interval(int, perftest.Result) {}

// Measured writes a line, once it has all of it.
func (s *Sweep) Measured(r perftest.Result) {
	seconds := percentilesOf(r)
	if s.Job.IsOverview() {
		if r.Test.Waits {
			s.ping = r
			return
		}
		seconds = []float64{s.ping.Percentiles.P50, s.ping.Percentiles.P99}
	}
	times := make([]string, len(seconds))
	for k := range times {
		times[k] = perf.FormatLatency(seconds[k])
	}
	fmt.Fprintln(s.Out, sweepLine(transportOf(r), perf.FormatSize(r.Size), times,
		perf.FormatRate(r.Overall.Rate), perf.FormatBandwidth(r.Bandwidth(r.Overall)/perf.MB), r.Route.Protocol))
}

// Legend writes what the columns mean.
func (s *Sweep) Legend() {
	meaning := "Times are those of one operation."
	switch t := s.Job.Tests[0]; {
	case s.Job.IsOverview():
		meaning = fmt.Sprintf("Latency is one way. Rate and bandwidth are with %d sends in flight.", s.Job.Manner.Window)
	case t.Pattern.Shape().Answered:
		meaning = "Times are one way."
	case !t.Waits:
		meaning = "Times are from the start of one operation to that of the next."
	}
	fmt.Fprintf(s.Out, "\n%s MB is 2^20 bytes.\n", meaning)
}
