//go:build !linux

package emulate

// event does not exist here: owners sleep until Wake.
type event struct{}

func newEvent() (*event, error) { return nil, nil }

func (*event) descriptor() int { return -1 }
func (*event) set()            {}
func (*event) reset()          {}
func (*event) close() error    { return nil }
