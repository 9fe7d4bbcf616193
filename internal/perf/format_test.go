package perf

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFormats(t *testing.T) {
	for want, got := range map[string]string{
		"0 B":        FormatSize(0),
		"1025 B":     FormatSize(1025),
		"1536 KiB":   FormatSize(3 << 19),
		"16 MiB":     FormatSize(16 << 20),
		"67.2 ns":    FormatLatency(67.24e-9),
		"1.00 µs":    FormatLatency(999.7e-9),
		"10.0 ms":    FormatLatency(9.999e-3),
		"1200 s":     FormatLatency(1200),
		"229 /s":     FormatRate(229),
		"24.0 M/s":   FormatRate(24e6),
		"0.79 MB/s":  FormatBandwidth(0.79),
		"21035 MB/s": FormatBandwidth(21034.6),
	} {
		assert.Equal(t, want, got)
	}
}
