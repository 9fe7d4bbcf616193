// Package leaktest fails a test that leaves goroutines, descriptors or shared
// memory mappings behind. Descriptors and mappings are seen on Linux only.
package leaktest

import (
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/internal/census"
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
	before, err := census.Take()
	if err != nil {
		t.Fatalf("leaktest: %v", err)
	}
	t.Cleanup(func() {
		t.Helper()
		if leaks, err := before.Outlived(patience); err != nil {
			t.Errorf("leaktest: %v", err)
		} else if len(leaks) > 0 {
			t.Errorf("leaktest: %d left behind:\n\n%s", len(leaks), strings.Join(leaks, "\n\n"))
		}
	})
}
