package tests

import (
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestStatsFollowMappedAndPinnedMemory(t *testing.T) {
	over(t, remoteTransports(), func(t *testing.T, transport string) {
		p := connect(t, transport)
		p.exposeNew("Alloc", 8, everyRight).requireAccessible() // rc's pools have grown by now
		before := p.wa.Stats()
		x := p.exposeNew("Alloc", large, everyRight)
		for range 150 { // enough for a lease, whose addresses stay until a collection
			x.requireAccessible()
		}
		during, mappings := p.wa.Stats(), int64(1)
		if transport == "shm" {
			mappings++
		}
		require.Equal(t, mappings*int64(large+os.Getpagesize()), during.MappedBytes-before.MappedBytes)
		require.Equal(t, transport == "rc", during.PinnedBytes-before.PinnedBytes >= large)

		require.NoError(t, x.remote.Close())
		require.NoError(t, x.region.Close())
		require.Equal(t, before.MappedBytes, p.wa.Stats().MappedBytes)
		runtime.GC()
		require.Equal(t, before.MappedBytes, p.wa.Stats().MappedBytes)
		require.Equal(t, transport == "rc", p.wa.Stats().PinnedBytes <= during.PinnedBytes-large)
	})
}
