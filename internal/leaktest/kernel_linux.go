package leaktest

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
)

// segmentMark is in the name of every shared memory segment that weft makes.
const segmentMark = "memfd:weft"

// startPoller makes the runtime open its network poller's descriptors, which it
// does on first use and never undoes.
var startPoller = sync.OnceValue(func() error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	return errors.Join(r.Close(), w.Close())
})

func (h holdings) addKernelObjects() error {
	if err := startPoller(); err != nil {
		return err
	}
	return errors.Join(h.addDescriptors(), h.addMappings())
}

func (h holdings) addDescriptors() error {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	for _, e := range entries {
		target, err := os.Readlink("/proc/self/fd/" + e.Name())
		if err != nil {
			continue // closed since it was listed, as the listing's own descriptor is
		}
		id := fmt.Sprintf("descriptor %s: %s", e.Name(), target)
		h[id] = id
	}
	return nil
}

func (h holdings) addMappings() error {
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(maps)) {
		if strings.Contains(line, segmentMark) {
			id := "mapping " + strings.Join(strings.Fields(line), " ")
			h[id] = id
		}
	}
	return nil
}
