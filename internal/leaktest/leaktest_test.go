package leaktest

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// recorder is a test whose end can be staged and whose failure can be read.
type recorder struct {
	testing.TB
	end     func()
	failure string
}

func (r *recorder) Cleanup(f func())               { r.end = f }
func (r *recorder) Errorf(format string, a ...any) { r.failure += fmt.Sprintf(format, a...) }

// verdict returns what the check says of a test with the given body.
func verdict(t *testing.T, patience time.Duration, body func()) string {
	r := &recorder{TB: t}
	check(r, patience)
	body()
	r.end()
	return r.failure
}

func linger(until <-chan struct{}) { <-until }

func TestReportsGoroutine(t *testing.T) {
	assert.Contains(t, verdict(t, 0, func() { go linger(t.Context().Done()) }), "TestReportsGoroutine")
}

func TestWaitsForGoroutineThatIsLeaving(t *testing.T) {
	assert.Empty(t, verdict(t, patience, func() { go time.Sleep(20 * time.Millisecond) }))
}

func TestIgnoresWhatWasThereBefore(t *testing.T) {
	go linger(t.Context().Done())
	assert.Empty(t, verdict(t, patience, func() {}))
}

func TestOneEndDoesNotHideAnotherLeak(t *testing.T) {
	stop := make(chan struct{})
	go linger(stop)
	assert.Contains(t, verdict(t, 20*time.Millisecond, func() {
		close(stop)
		go linger(t.Context().Done())
	}), "leaktest.linger")
}
