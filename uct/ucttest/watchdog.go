package ucttest

import (
	"runtime/debug"
	"strings"
	"time"

	"github.com/weft/weft/internal/census"
)

const (
	ruleReturns = "no entry waits for a peer: every call returns"
	ruleNoPanic = "a transport does not panic"
	ruleNoLeak  = "Close releases everything: goroutines, descriptors and mappings"
)

// supervise runs the test, closes what it has opened, and looks for leaks.
func (t *trial) supervise() {
	before, err := census.Take()
	if err != nil {
		t.breach(ruleNoLeak, "cannot count what the process holds: %w", err)
		return
	}
	if t.watch(func() { t.test.run(t) }) {
		t.about("")
		t.watch(t.teardown)
	}
	t.over.Store(true)
	t.mu.Lock()
	cleanups, failed := t.cleanups, t.err != nil
	t.mu.Unlock()
	for _, f := range cleanups {
		f()
	}
	// What a transport sets up once for the process is no leak, and opening does that.
	if failed || t.leaked || t.test.name == opening.name {
		return
	}
	switch leaks, err := before.Outlived(t.patience); {
	case err != nil:
		t.breach(ruleNoLeak, "cannot count what the process holds: %w", err)
	case len(leaks) > 0:
		t.leaked = true
		t.breach(ruleNoLeak, "%d left behind, such as:\n%s", len(leaks), strings.Join(leaks[:min(len(leaks), 3)], "\n"))
	}
}

func (t *trial) teardown() {
	t.over.Store(true)
	t.helpers.Wait()
	for _, n := range t.nodes {
		n.close()
		for _, r := range n.regions {
			t.ok(r.Close(), "Region.Close")
		}
	}
	for _, o := range t.ops {
		o.audit()
	}
}

// watch runs f on a goroutine of its own, and abandons that if it gets stuck.
func (t *trial) watch(f func()) (returned bool) {
	done, id := make(chan struct{}), make(chan string, 1)
	go func() {
		defer close(done)
		id <- census.Self()
		t.shield(f)
	}()
	// Counting ticks, not time, forgives a process that was stopped as a whole.
	const ticks = 10
	ticker := time.NewTicker(max(t.patience/ticks, time.Millisecond))
	defer ticker.Stop()
	for still, last := 0, t.beats.Load(); still <= ticks; still++ {
		select {
		case <-done:
			return true
		case <-ticker.C:
		}
		if now := t.beats.Load(); now != last {
			still, last = 0, now
		}
	}
	t.timedOut.Store(true)
	t.breach(ruleReturns, "a call has not returned in %v:\n%s", t.patience, census.Stack(<-id))
	return false
}

// shield turns a panic in f, or its touching unmapped memory, into a failure.
func (t *trial) shield(f func()) {
	defer func() {
		if cause := recover(); cause != nil {
			t.breach(ruleNoPanic, "panic: %v\n%s", cause, debug.Stack())
		}
	}()
	debug.SetPanicOnFault(true)
	f()
}

// spawn runs f beside the test. It must return once t.over is set.
func (t *trial) spawn(f func()) { t.helpers.Go(func() { t.shield(f) }) }
