package ucttest

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/weft/weft/am"
	"github.com/weft/weft/uct"
)

const (
	maxSize   = 4 << 20
	maxPieces = 64
)

// allNoise is where all payloads come from: an offset is cheaper than fresh bytes.
var allNoise = sync.OnceValue(func() []byte {
	b := make([]byte, maxSize+1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it cannot fail
	return b
})

// noise returns n random bytes, which nobody may change.
func (t *trial) noise(n int) []byte {
	all := allNoise()
	return all[t.rng.IntN(len(all)-n):][:n:n]
}

func (t *trial) message(size int) message {
	return message{am.ID(t.rng.IntN(int(uct.FirstReservedID))), t.rng.Uint64(), t.noise(size)}
}

// size returns up to most, with every order of magnitude equally likely.
func (t *trial) size(most int) int {
	return min(int(math.Pow(float64(most+2), t.rng.Float64()))-1, most)
}

// sizes returns the smallest, the largest, and some between.
func (t *trial) sizes(most int) []int {
	sizes := []int{0, 1, min(8, most), most - 1, most}
	for range 12 {
		sizes = append(sizes, t.size(most))
	}
	return sizes
}

// split cuts b into count pieces, of which some may be empty.
func (t *trial) split(b []byte, count int) [][]byte {
	cuts := []int{0, len(b)}
	for range count - 1 {
		cuts = append(cuts, t.rng.IntN(len(b)+1))
	}
	slices.Sort(cuts)
	pieces := make([][]byte, count)
	for k := range pieces {
		pieces[k] = b[cuts[k]:cuts[k+1]:cuts[k+1]]
	}
	return pieces
}

func pick[T any](t *trial, from []T) T { return from[t.rng.IntN(len(from))] }

// difference says how got differs from want, or nothing.
func difference(got, want []byte) string {
	if len(got) != len(want) {
		return fmt.Sprintf("has %d bytes, want %d", len(got), len(want))
	}
	if !bytes.Equal(got, want) {
		for k := range got {
			if got[k] != want[k] {
				return fmt.Sprintf("has %#02x at byte %d of %d, want %#02x", got[k], k, len(got), want[k])
			}
		}
	}
	return ""
}

// same expects got to equal want.
func (t *trial) same(got, want []byte, what string) {
	if diff := difference(got, want); diff != "" {
		t.breach("", "%s %s", what, diff)
	}
}
