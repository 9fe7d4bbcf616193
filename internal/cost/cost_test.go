package cost

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCrossing(t *testing.T) {
	table := Cheapest([]Line{{Fixed: 0, PerByte: 2, Max: math.MaxInt}, {Fixed: 100, PerByte: 1, Max: math.MaxInt}})
	require.Equal(t, []Range{{0, 0}, {101, 1}}, table)
}

func TestEverySizeGetsItsCheapestLine(t *testing.T) {
	const most = 500
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		lines := []Line{{Fixed: 300, PerByte: 2, Max: math.MaxInt}}
		for range rng.IntN(6) {
			lines = append(lines, Line{Fixed: float64(rng.IntN(300)), PerByte: float64(rng.IntN(8)) / 2, Min: rng.IntN(most), Max: rng.IntN(2 * most)})
		}
		table := Cheapest(lines)
		for size := range 3 * most {
			if len(table) > 1 && table[1].Min == size {
				table = table[1:]
			}
			chosen := lines[table[0].Line]
			for _, l := range lines {
				if size < chosen.Min || size > chosen.Max || l.Min <= size && size <= l.Max && l.At(size) < chosen.At(size) {
					t.Fatalf("seed %d, size %d: chose %+v from %+v", seed, size, chosen, lines)
				}
			}
		}
	}
}
