// Package ucttest checks that a transport keeps the contract of package uct. From
// any module, with no TestMain:
//
//	func TestConformance(t *testing.T) {
//		ucttest.Run(t, pipe.Transport())
//	}
//
// # What runs
//
// The first test, "open", notes which entries are native. The others run against
// the table that emulate.Open completes. Those whose entries are native run again,
// as "bare/...", against the table from uct.Open, since emulation can hide a fault.
// Every test also watches the standing rules: up-calls come only from a progress
// call and never after the end, completions fire exactly once, and Close leaves no
// goroutine, descriptor or shared mapping behind. Sizes are capped at 4 MiB.
//
// Nothing is skipped. Where Reachable says that a second interface or process is out
// of reach, a test takes its nearest true form and notes that. Only the tests of
// entries that emulation cannot supply, such as Listen, depend on the transport.
//
// Interfaces are pinned to the loopback device, unless IfaceAttr.Devices names only
// others.
//
// # Failures
//
// A failure names the rule that was broken, what was seen, and the seed. Set
// UCTTEST_SEED to repeat the same random choices. A hang is a failure, even inside a
// call of the transport, and so is a panic, unless it is on one of the transport's
// own goroutines, where nothing can recover it.
//
// # The process
//
// Leaks and allocations are counted for the whole process, so the suite must not run
// in parallel with other tests. To get a peer that can be killed, it starts the
// running binary again. There, the calling test runs up to the call of Run for the
// transport of the same name, which then serves and never returns.
package ucttest

import (
	"iter"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/uct"
)

// Run runs the suite against transport, with a subtest of t for each test. Under -short, the
// longest tests make a tenth of their rounds.
func Run(t *testing.T, transport uct.Transport) {
	t.Helper()
	if servedAsPeer(transport) {
		return
	}
	s := newSession(Suite{Transport: transport, PeerArgs: argsToReach(t)})
	s.short = testing.Short()
	t.Logf("%s=%d", seedVariable, s.Seed)

	// The others depend on this one, so it runs whatever -run selects.
	opened := s.run(opening)
	t.Run(opened.Name, func(t *testing.T) { logNotes(t, opened) })
	if opened.Err != nil {
		t.Fatal(opened.Err)
	}
	for _, test := range s.plan() {
		t.Run(test.name, func(t *testing.T) {
			r := s.run(test)
			if logNotes(t, r); r.Err != nil {
				t.Error(r.Err)
			}
		})
	}
}

func logNotes(t *testing.T, r Result) {
	for _, note := range r.Notes {
		t.Log(note)
	}
}

// argsToReach returns the arguments with which the test binary runs t alone.
func argsToReach(t *testing.T) []string {
	levels := strings.Split(t.Name(), "/")
	for k, name := range levels {
		levels[k] = "^" + regexp.QuoteMeta(name) + "$"
	}
	return []string{"-test.run=" + strings.Join(levels, "/")}
}

// Suite is [Run] for a program that is not a test. Only Transport is required.
type Suite struct {
	Transport uct.Transport

	// Only picks tests by name. Nil picks all, and "open" always runs.
	Only func(name string) bool

	// Seed determines the random choices. Zero takes UCTTEST_SEED, or else any.
	Seed uint64

	// Patience is how long one wait, or one call of the transport, may last before
	// it counts as a hang. Zero means 20 seconds, and less once a test has hung.
	Patience time.Duration

	// PeerArgs are the arguments with which the running binary comes to Results for
	// the same transport again, to serve as the peer. Nil means its own arguments.
	PeerArgs []string
}

// Result is the outcome of one test.
type Result struct {
	Name    string
	Err     error    // nil if it passed
	Notes   []string // what it found out, or had to do differently
	Seed    uint64
	Elapsed time.Duration
}

// Results runs one test for each result that is asked for. The first is "open". If
// that fails it is the only one, and its Err wraps any error from the transport's Open.
func (s Suite) Results() iter.Seq[Result] {
	return func(yield func(Result) bool) {
		if servedAsPeer(s.Transport) {
			return
		}
		session := newSession(s)
		if opened := session.run(opening); !yield(opened) || opened.Err != nil {
			return
		}
		for _, test := range session.plan() {
			if (s.Only == nil || s.Only(test.name)) && !yield(session.run(test)) {
				return
			}
		}
	}
}
