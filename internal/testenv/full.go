package testenv

import (
	"flag"
	"os"
	"testing"
)

// Full reports whether TEST_FULL asks for the longest tests at their full counts.
func Full() bool { return os.Getenv("TEST_FULL") != "" }

// Count is full or, unless that is asked for, quick.
func Count(full, quick int) int {
	if Full() {
		return full
	}
	return quick
}

// Short has t run as under -short, unless [Full]. t must not be parallel.
func Short(t testing.TB) {
	if !Full() && !testing.Short() {
		short := flag.Lookup("test.short").Value
		_ = short.Set("true") // these are its two values
		t.Cleanup(func() { _ = short.Set("false") })
	}
}
