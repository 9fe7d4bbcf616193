package timeline

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAgesStayWithinTheirBoundsForYears(t *testing.T) {
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var line Timeline
		var now time.Duration
		marked := []time.Duration{0} // by serial
		for len(marked) < 30_000 {
			// Runs of one pace, from microseconds to hours between marks.
			pace := time.Microsecond << rng.IntN(34)
			for range rng.IntN(2000) {
				now += time.Duration(rng.Int64N(int64(pace)))
				for range rng.IntN(3) {
					marked = append(marked, now)
				}
				line.Mark(uint64(len(marked)-1), now)
			}
		}
		require.Equal(t, capacity, cap(line.marks), "seed %d: it grew", seed)
		for serial := 1; serial < len(marked); serial++ {
			age, want := line.Age(uint64(serial), now), now-marked[serial]
			if age > want+grain || age < want-want/coarseness {
				t.Fatalf("seed %d: event %d is %v old, not %v", seed, serial, want, age)
			}
		}
		require.Zero(t, line.Age(uint64(len(marked)), now))
	}
}
