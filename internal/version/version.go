// Package version is how two peers agree on a format.
package version

import "fmt"

// Range is the versions of one format that a build speaks. It travels as two bytes.
type Range struct{ Oldest, Newest uint8 }

// Agree returns the newest version that both sides speak, or an error that
// names both ranges.
func (r Range) Agree(peer Range) (uint8, error) {
	v := min(r.Newest, peer.Newest)
	if v < max(r.Oldest, peer.Oldest) {
		return 0, fmt.Errorf("no common format: one side speaks %v, the other %v", r, peer)
	}
	return v, nil
}

func (r Range) String() string {
	if r.Oldest == r.Newest {
		return fmt.Sprintf("version %d", r.Newest)
	}
	return fmt.Sprintf("versions %d to %d", r.Oldest, r.Newest)
}
