// Package leaktest fails a test that leaves goroutines, descriptors or shared
// memory mappings behind. Descriptors and mappings are seen on Linux only.
package leaktest

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// patience is how long things that are already on their way out get to leave.
const patience = 10 * time.Second

// Check notes what the process holds now, and fails t if it holds anything else
// when t ends. Call it first, so that t's other cleanups run before the
// comparison. It looks at the whole process: t may have parallel subtests, but
// must not itself run beside other tests.
func Check(t testing.TB) {
	t.Helper()
	check(t, patience)
}

func check(t testing.TB, patience time.Duration) {
	t.Helper()
	before, err := snapshot()
	if err != nil {
		t.Fatalf("leaktest: %v", err)
	}
	t.Cleanup(func() {
		t.Helper()
		deadline := time.Now().Add(patience)
		for pause := 100 * time.Microsecond; ; pause = min(2*pause, 50*time.Millisecond) {
			after, err := snapshot()
			if err != nil {
				t.Errorf("leaktest: %v", err)
				return
			}
			leaks := after.without(before)
			if len(leaks) == 0 {
				return
			}
			if time.Now().After(deadline) {
				t.Errorf("leaktest: %d left behind:\n\n%s", len(leaks), strings.Join(leaks, "\n\n"))
				return
			}
			time.Sleep(pause)
		}
	})
}

// holdings maps the identity of each thing held to its description. Comparing
// identities rather than counts keeps one thing's end from hiding another's leak.
type holdings map[string]string

func snapshot() (holdings, error) {
	h := holdings{}
	h.addGoroutines()
	return h, h.addKernelObjects()
}

func (h holdings) without(old holdings) []string {
	var rest []string
	for id, description := range h {
		if _, ok := old[id]; !ok {
			rest = append(rest, description)
		}
	}
	slices.Sort(rest)
	return rest
}
