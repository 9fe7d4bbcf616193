package stopwatch

import "time"

// Span is some iterations, and the time that they took. Neither is zero.
type Span struct {
	Laps    int
	Elapsed time.Duration
}

// Rate returns iterations per second.
func (s Span) Rate() float64 { return float64(s.Laps) / s.Elapsed.Seconds() }

// Reading is what a Watch has measured since Start.
type Reading struct {
	Span
	Recent Span // since a report was last due

	lengths         histogram
	secondsPerCount float64
}

// Percentile returns the seconds that rank percent of all the readings' iterations
// do not exceed, to within 0.8%. There must be a reading.
func Percentile(rank float64, readings ...*Reading) float64 {
	var all histogram
	for _, r := range readings {
		for i, n := range &r.lengths {
			all[i] += n
		}
	}
	return all.percentile(rank) * readings[0].secondsPerCount
}
