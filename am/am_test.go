package am

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTableDispatches(t *testing.T) {
	var table Table[string]
	refusal := errors.New("refused")
	table.Set(7, func(from string, header uint64, data []byte) error {
		require.Equal(t, "peer", from)
		require.Equal(t, uint64(9), header)
		require.Equal(t, "data", string(data))
		return refusal
	})
	require.ErrorIs(t, table.Dispatch("peer", 7, 9, []byte("data")), refusal)
	require.ErrorIs(t, table.Dispatch("peer", 6, 0, nil), ErrNoHandler)
	require.ErrorIs(t, table.Dispatch("peer", 65535, 0, nil), ErrNoHandler)
	table.Set(7, nil)
	require.ErrorIs(t, table.Dispatch("peer", 7, 0, nil), ErrNoHandler)
}

func TestClassesWasteAtMostAQuarter(t *testing.T) {
	lastClass, lastSize := 0, minBuffer
	for n := range maxPooled + 1 {
		class, size := classOf(n)
		sameOrNext := class == lastClass && size == lastSize || class == lastClass+1 && n == lastSize+1
		if !sameOrNext || size < n || size > max(minBuffer, n+n/4) {
			t.Fatalf("%d bytes: class %d of %d, after class %d of %d", n, class, size, lastClass, lastSize)
		}
		lastClass, lastSize = class, size
	}
	require.Equal(t, classes-1, lastClass)
}

func TestKeptBufferOutlivesItsSource(t *testing.T) {
	var p Pool
	data := []byte("payload")
	b := p.Keep(data)
	clear(data)
	require.Equal(t, "payload", string(b.Bytes()))
	b.Release()
	require.Panics(t, b.Release)
}

func TestPoolRecyclesWithinItsBound(t *testing.T) {
	var p Pool
	var held []*Buffer
	for range 100 {
		held = append(held, p.Get(1<<20))
	}
	for _, b := range append(held, p.Get(maxPooled+1)) {
		b.Release()
		require.LessOrEqual(t, p.idle, maxIdle)
	}
	require.Zero(t, testing.AllocsPerRun(100, func() { p.Get(5000).Release() }))
}
