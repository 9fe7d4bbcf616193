package leaktest

import (
	"runtime"
	"strings"
)

func (h holdings) addGoroutines() {
	for stack := range strings.SplitSeq(allStacks(), "\n\n") {
		// The first call of signal.Notify starts a goroutine that never ends.
		if strings.Contains(stack, "created by os/signal.Notify") {
			continue
		}
		id, _, _ := strings.Cut(stack, " [") // "goroutine 7 [select]:"
		h[id] = stack
	}
}

func allStacks() string {
	for size := 64 << 10; ; size *= 2 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, true); n < size {
			return string(buf[:n])
		}
	}
}
