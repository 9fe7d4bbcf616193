package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weft/weft/internal/perf/perftest"
)

const (
	csvHeading   = "iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr"
	sweepHeading = "test,transport,protocol,size,"
)

// CSV writes ucx_perftest's. A sweep has further columns in front, which tell its lines apart.
type CSV struct {
	Out       io.Writer
	Job       perftest.Job
	FinalOnly bool

	begun bool
}

// Connected writes the heading, once.
func (c *CSV) Connected() {
	switch {
	case c.begun:
	case c.Job.IsSweep():
		fmt.Fprintln(c.Out, sweepHeading+csvHeading)
	default:
		fmt.Fprintln(c.Out, csvHeading)
	}
	c.begun = true
}

// Interval writes a line, unless FinalOnly is set.
func (c *CSV) Interval(_ int, r perftest.Result) {
	if !c.FinalOnly {
		c.line(columns(r, false))
	}
}

// Measured writes a line. After several threads it has only four fields, which scripts expect.
func (c *CSV) Measured(r perftest.Result) {
	if c.Job.IsSweep() {
		c.line(append([]string{r.Test.Name, transportOf(r), r.Route.Protocol, fmt.Sprint(r.Size)}, columns(r, false)...))
	} else {
		c.line(slices.DeleteFunc(columns(r, c.Job.Threads > 1), func(field string) bool { return field == "" }))
	}
}

func (c *CSV) line(fields []string) { fmt.Fprintln(c.Out, strings.Join(fields, ",")) }
