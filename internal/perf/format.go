package perf

import (
	"fmt"
	"strconv"
)

// FormatSize writes a count of bytes exactly, in the largest unit that divides it.
func FormatSize(n int) string {
	units := []string{"B", "KiB", "MiB", "GiB"}
	for len(units) > 1 && n != 0 && n%1024 == 0 {
		n, units = n/1024, units[1:]
	}
	return fmt.Sprintf("%d %s", n, units[0])
}

// FormatLatency writes a number of seconds.
func FormatLatency(seconds float64) string { return scaled(seconds*1e9, "ns", "µs", "ms", "s") }

// FormatRate writes a number of messages per second.
func FormatRate(perSecond float64) string { return scaled(perSecond, "/s", "k/s", "M/s") }

// FormatBandwidth writes a number of MB per second.
func FormatBandwidth(mbPerSecond float64) string { return rounded(mbPerSecond) + " MB/s" }

// scaled writes v in one of units, each a thousand times the one before.
func scaled(v float64, units ...string) string {
	for len(units) > 1 && v >= 999.5 {
		v, units = v/1000, units[1:]
	}
	return rounded(v) + " " + units[0]
}

// rounded drops the decimals beyond three digits, which would be noise.
func rounded(v float64) string {
	decimals := 0
	switch {
	case v < 9.995:
		decimals = 2
	case v < 99.95:
		decimals = 1
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}
