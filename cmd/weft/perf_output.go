package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/weft/weft/internal/perf/perftest"
	perfreport "github.com/weft/weft/internal/perf/report"
)

// perfOutput prints a job's results as the flags ask.
type perfOutput struct {
	perfreport.Recorder
	flags *perfFlags
	job   perftest.Job
	sweep *perfreport.Sweep // nil for any other form
}

func (f *perfFlags) paint(code int, text string) string { return f.console.paint(style(code), text) }

func (f *perfFlags) newOutput(job perftest.Job) *perfOutput {
	o := &perfOutput{flags: f, job: job}
	switch {
	case f.console.json:
	case f.csv:
		o.Next = &perfreport.CSV{Out: f.console, Job: job, FinalOnly: f.final}
	case job.IsSweep():
		o.sweep = &perfreport.Sweep{Out: f.console, Paint: f.paint, Job: job}
		o.Next = o.sweep
	default:
		o.Next = &perfreport.Single{Out: f.console, Paint: f.paint, Job: job, FinalOnly: f.final}
	}
	return o
}

// finish prints what follows the last result.
func (o *perfOutput) finish(absent []perftest.Absent) error {
	f := o.flags
	var unavailable []perfreport.Unavailable
	for _, a := range absent {
		unavailable = append(unavailable, perfreport.Unavailable{Transport: a.Transport, Reason: rootOf(a.Reason).Error()})
	}
	if f.console.json {
		return f.console.encode(perfreport.NewDocument(o.job, slices.Concat(o.Series...), unavailable))
	}
	if o.sweep != nil {
		o.sweep.Legend()
	}
	notes := f.console.Writer
	if f.csv {
		notes = os.Stderr
	}
	for _, u := range unavailable {
		fmt.Fprintf(notes, "%s is not available: %s\n", u.Transport, u.Reason)
	}
	if f.curve || !f.given("curve") && o.sweep != nil && len(o.job.Sizes) > 1 && !f.final && isTerminal(os.Stdout) {
		perfreport.Curves(f.console, f.paint, o.job, o.Series)
	}
	return nil
}
