package census

import (
	"errors"
	"os"
	"strings"
)

func (c Census) addKernelObjects() error {
	// The runtime opens its network poller for the first pipe, and never closes it.
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	return errors.Join(r.Close(), w.Close(), c.addDescriptors(), c.addMappings())
}

func (c Census) addDescriptors() error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, e := range entries {
		// The listing's own descriptor, for one, is closed by now.
		if target, err := os.Readlink("/proc/self/fd/" + e.Name()); err == nil {
			id := "descriptor " + e.Name() + ": " + target
			c[id] = id
		}
	}
	return err
}

// addMappings leaves the private mappings out, as the runtime makes those.
func (c Census) addMappings() error {
	maps, err := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		if fields := strings.Fields(line); len(fields) > 1 && strings.HasSuffix(fields[1], "s") {
			id := "mapping " + strings.Join(fields, " ")
			c[id] = id
		}
	}
	return err
}
