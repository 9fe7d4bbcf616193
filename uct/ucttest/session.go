package ucttest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"time"
)

const (
	seedVariable = "UCTTEST_SEED"

	defaultPatience = 20 * time.Second
	// wornPatience keeps a transport that hangs in every test from taking an hour.
	wornPatience = 3 * time.Second
)

// test checks one rule.
type test struct {
	name string
	rule string // in words, for the failure
	run  func(*trial)

	needs         []string // it runs on each table that has these optional entries
	needsAccess   bool     // and any entry for remote memory
	completedOnly bool
	bare          bool // set by plan
}

func needs(entries ...string) []string { return entries }

// session is one run of the suite.
type session struct {
	Suite
	survey
	badSeed error
	short   bool // as go test -short asks
	hung    bool // a test has run out of patience
	leaked  bool // a test has leaked; one report of that is enough
}

func newSession(suite Suite) *session {
	s := &session{Suite: suite}
	if text := os.Getenv(seedVariable); s.Seed == 0 && text != "" {
		s.Seed, s.badSeed = strconv.ParseUint(text, 10, 64)
	} else if s.Seed == 0 {
		s.Seed = uint64(rand.Uint32()) + 1
	}
	if s.PeerArgs == nil {
		s.PeerArgs = os.Args[1:]
	}
	return s
}

// count is how often to do what a full run does n times.
func (s *session) count(n int) int {
	if s.short {
		return n / 10
	}
	return n
}

// plan returns the tests that follow opening.
func (s *session) plan() []test {
	var completed, bare []test
	for _, test := range slices.Concat(
		ifaceTests, messageTests(), flowTests, completionTests, memoryTests(), accessTests, atomicTests,
		orderTests, mixTests, tagTests(), rendezvousTests, pendingTests, wakeTests,
		connectTests, admissionTests, securityTests, closeTests, failureTests, allocationTests,
	) {
		if s.completed.has(test.needs...) {
			completed = append(completed, test)
		}
		if s.native.has(test.needs...) && (!test.needsAccess || s.native.hasAccess()) && !test.completedOnly {
			test.name, test.bare = "bare/"+test.name, true
			bare = append(bare, test)
		}
	}
	return append(completed, bare...)
}

func (s *session) run(test test) Result {
	patience := defaultPatience
	if s.hung {
		patience = wornPatience
	}
	start := time.Now()
	t := newTrial(s, test, cmp.Or(s.Patience, patience))
	t.supervise()

	t.mu.Lock()
	defer t.mu.Unlock()
	s.hung = s.hung || t.timedOut.Load()
	r := Result{Name: test.name, Notes: slices.Clone(t.notes), Seed: s.Seed, Elapsed: time.Since(start)}
	if t.err != nil {
		r.Err = fmt.Errorf("rule: %s\nseen: %w\nseed: %s=%d", t.rule, t.err, seedVariable, s.Seed)
	}
	return r
}
