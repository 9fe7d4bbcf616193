package testenv

import (
	"fmt"
	"os"
	"testing"
)

// Lacks ends a test that cannot run here. That is a skip, unless CI_NO_SKIP is set.
func Lacks(t testing.TB, why error) {
	t.Helper()
	if os.Getenv("CI_NO_SKIP") != "" {
		t.Fatalf("CI_NO_SKIP is set, and this test cannot run: %v", why)
	}
	t.Skip(why)
}

// Need is Lacks, if trying for what gave an error.
func Need(t testing.TB, what string, err error) {
	t.Helper()
	if err != nil {
		Lacks(t, fmt.Errorf("needs %s: %w", what, err))
	}
}

// Slow leaves a test to the gate and to [Full], so that a plain go test stays within three minutes.
func Slow(t testing.TB) {
	t.Helper()
	if os.Getenv("CI_NO_SKIP") == "" && !Full() {
		t.Skip("it takes long; CI_NO_SKIP=1 or TEST_FULL=1 runs it")
	}
}
