package uct

import (
	"runtime"
	"sync/atomic"

	"github.com/weft/weft/internal/memfd"
)

// There are no new leases while so many ended ones, or their addresses, wait for the collector.
const (
	maxRetired      = 1024
	maxRetiredBytes = 1 << 40
)

var retired struct{ count, bytes atomic.Int64 }

// Lease returns m's, or nil if it can have none now.
func (m *Mapping) Lease() *Lease {
	// Stands counts on the processor not to run its load ahead of the access.
	if m.lease == nil && m.whole != nil && runtime.GOARCH == "amd64" && memfd.CanBlank() &&
		retired.count.Load() < maxRetired && retired.bytes.Load() < maxRetiredBytes {
		m.lease = &Lease{access: m.remote.Access, revoked: revocation(m.whole), bytes: m.bytes}
	}
	return m.lease
}

// retire lets go of the region, and leaves whole, its addresses, to accesses that are under way.
func (l *Lease) retire(whole []byte) {
	l.ended.Store(true)
	memfd.Blank(whole)
	retired.count.Add(1)
	retired.bytes.Add(int64(len(whole)))
	runtime.AddCleanup(l, func(whole []byte) {
		memfd.UnmapBlank(whole)
		retired.count.Add(-1)
		retired.bytes.Add(-int64(len(whole)))
	}, whole)
}
