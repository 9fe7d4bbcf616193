// Package census lists what the process holds: goroutines and, on Linux, descriptors
// and shared mappings, whoever made them.
package census

import (
	"runtime"
	"slices"
	"strings"
	"time"
)

// Census maps the identity of each thing held to its description. Comparing
// identities rather than counts keeps one thing's end from hiding another's leak.
type Census map[string]string

// Take returns what the process holds now.
func Take() (Census, error) {
	c := goroutines()
	return c, c.addKernelObjects()
}

// Outlived describes what has come since c was taken, and does not go within patience.
func (c Census) Outlived(patience time.Duration) ([]string, error) {
	deadline := time.Now().Add(patience)
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 50*time.Millisecond) {
		now, err := Take()
		var extra []string
		for id, description := range now {
			if _, old := c[id]; !old {
				extra = append(extra, description)
			}
		}
		if err != nil || len(extra) == 0 || time.Now().After(deadline) {
			slices.Sort(extra)
			return extra, err
		}
		time.Sleep(pause)
	}
}

// Self returns the identity of the calling goroutine.
func Self() string {
	buf := make([]byte, 64)
	return identify(string(buf[:runtime.Stack(buf, false)]))
}

// Stack returns the stack of the goroutine with that identity.
func Stack(id string) string { return goroutines()[id] }

// identify returns "goroutine 7" for "goroutine 7 [select]: ...".
func identify(stack string) string {
	id, _, _ := strings.Cut(stack, " [")
	return id
}

func goroutines() Census {
	for size := 64 << 10; ; size *= 2 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, true); n < size {
			c := Census{}
			for stack := range strings.SplitSeq(string(buf[:n]), "\n\n") {
				// The first call of signal.Notify starts a goroutine that never ends.
				if !strings.Contains(stack, "created by os/signal.Notify") {
					c[identify(stack)] = stack
				}
			}
			return c
		}
	}
}
