package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/internal/perf/perftest"
)

// Single writes one test at one size. Its lines of figures have the labels and fields of ucx_perftest's.
type Single struct {
	Out       io.Writer
	Paint     Paint
	Job       perftest.Job
	FinalOnly bool // then the figures are the last line, where scripts look for them
}

// Connected writes the title.
func (s *Single) Connected() {
	t := s.Job.Tests[0]
	fmt.Fprintln(s.Out, s.Paint(bold, fmt.Sprintf("%s at %s: %s", t.Name, perf.FormatSize(s.Job.Sizes[0]), about(s.Job))))
	if !s.FinalOnly {
		s.heading()
	}
}

// about describes a job of one test.
func about(j perftest.Job) string {
	words := []string{j.Tests[0].About}
	if j.Manner.Window > 1 {
		words = append(words, fmt.Sprintf("up to %d in flight", j.Manner.Window))
	}
	if j.Threads > 1 {
		words = append(words, fmt.Sprintf("%d threads", j.Threads))
	}
	if j.Manner.Verify {
		words = append(words, "verified")
	}
	return strings.Join(words, "; ")
}

func (s *Single) heading() {
	fmt.Fprintf(s.Out, "\n%55s %23s %23s\n", timeOf(s.Job.Tests[0])+" (µs)", "bandwidth (MB/s)", "messages per second")
	s.line("", []string{"iterations", "p50", "average", "overall", "average", "overall", "average", "overall"})
}

func (s *Single) line(label string, c []string) {
	fmt.Fprintf(s.Out, "%-11s %10s %10s %10s %10s %11s %11s %11s %11s\n", label, c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7])
}

// Interval writes a line, unless FinalOnly is set.
func (s *Single) Interval(thread int, r perftest.Result) {
	if !s.FinalOnly {
		s.line(fmt.Sprintf("[thread %d]", thread), columns(r, false))
	}
}

// Measured writes the rest.
func (s *Single) Measured(r perftest.Result) {
	figures := columns(r, s.Job.Threads > 1)
	if s.FinalOnly {
		s.details(r)
		s.heading()
		s.line("", figures)
		return
	}
	s.line("Final:", figures)
	fmt.Fprintln(s.Out)
	s.details(r)
}

func (s *Single) details(r perftest.Result) {
	var spread []string
	for k, seconds := range percentilesOf(r) {
		spread = append(spread, percentileNames[k]+" "+perf.FormatLatency(seconds))
	}
	fmt.Fprintf(s.Out, "Carried by %s over %s. Percentiles of the %s:\n%s\n", r.Route.Protocol, transportOf(r), timeOf(r.Test), strings.Join(spread, "   "))
}
