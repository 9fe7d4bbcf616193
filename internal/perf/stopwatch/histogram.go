package stopwatch

import (
	"math"
	"math/bits"
)

// fineBits gives each power of two 64 buckets, so that the middle of a bucket is
// within 0.8% of all that it counts.
const fineBits = 6

// histogram counts values of any size in fixed space.
type histogram [(65 - fineBits) << fineBits]uint64

func (h *histogram) add(v uint64) {
	shift := bits.Len64(v>>fineBits|1) - 1
	h[uint64(shift)<<fineBits+v>>shift]++
}

// percentile returns the least value that rank percent of those added do not
// exceed, or 0 if there are none.
func (h *histogram) percentile(rank float64) float64 {
	var total, seen uint64
	for _, n := range h {
		total += n
	}
	wanted := uint64(math.Ceil(float64(total) * rank / 100))
	for i, n := range h {
		if seen += n; n > 0 && seen >= wanted {
			shift := max(i>>fineBits-1, 0)
			least, width := uint64(i-shift<<fineBits)<<shift, uint64(1)<<shift
			return float64(least) + float64(width-1)/2
		}
	}
	return 0
}
