package ucp

import (
	"runtime"
	"runtime/debug"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
)

func TestSurplusIsReusedUntilItIsCollected(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	const surplus = 1000
	var s stock[arrival]
	refill := func() {
		for range maxSpares + surplus {
			s.push(new(arrival))
		}
	}
	drain := func() (n int) {
		for s.pop() != nil {
			n++
		}
		return n
	}
	refill()
	require.Greater(t, drain(), maxSpares+surplus/2) // under the race detector, a sync.Pool drops a quarter
	refill()
	runtime.GC()
	runtime.GC()
	require.Equal(t, maxSpares, drain())
}

// The charge for a message is part of the wire format, and has to cover its arrival and its entries in
// two indexes. The allocator's next size is too much for that.
func TestAnArrivalFitsItsCharge(t *testing.T) {
	require.LessOrEqual(t, unsafe.Sizeof(arrival{}), uintptr(240))
}
