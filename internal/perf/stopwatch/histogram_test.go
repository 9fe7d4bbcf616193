package stopwatch

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHistogramKeepsEveryMagnitude(t *testing.T) {
	for shift := range 64 {
		for _, v := range []uint64{1 << shift, 1<<shift + 1, 1<<shift + 1<<shift/3, math.MaxUint64 >> shift} {
			var h histogram
			h.add(v)
			assert.InEpsilon(t, float64(v), h.percentile(50), 0.008, v)
		}
	}
}

func TestPercentilesAreOfAllValues(t *testing.T) {
	var h histogram
	assert.Zero(t, h.percentile(50))
	for value, count := range map[uint64]int{0: 10, 20: 50_000, 70: 49_000, 100: 900, 1 << 40: 90} {
		for range count {
			h.add(value)
		}
	}
	for rank, want := range map[float64]float64{50: 20, 99: 70, 99.9: 100, 100: 1 << 40} {
		assert.InEpsilon(t, want, h.percentile(rank), 0.008, rank)
	}
}
