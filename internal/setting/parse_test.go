package setting

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFilter(t *testing.T) {
	for text, want := range map[string][3]bool{
		"":          {true, true, true},
		" ALL ":     {true, true, true},
		"a":         {true, false, false},
		" a , b:1 ": {true, true, false},
		"b,c:1":     {false, true, false},
		"^b":        {true, false, true},
		"^ a,b:1":   {false, false, true},
	} {
		f, err := ParseFilter(text)
		require.NoError(t, err)
		require.Equal(t, want, [3]bool{f.Picks("a"), f.Picks("b:1"), f.Picks("c")}, text)
	}
	for text, want := range map[string]string{"^": "empty", "a,,b": "empty", "a,": "empty", "a,^b": "only at the start", "^^a": "only at the start"} {
		_, err := ParseFilter(text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestSize(t *testing.T) {
	for text, want := range map[string]int{"0": 0, "4096": 4096, " 256k": 256 << 10, "1 MiB": 1 << 20, "1GB": 1 << 30, "INF": math.MaxInt} {
		got, err := ParseSize(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for text, want := range map[string]string{
		"": "want a size", "k": "want a size", "-1": "want a size", "1.5m": "want a size", "1x": "want a size",
		"99999999999999999999": "is over", "9999999999999g": "is over",
	} {
		_, err := ParseSize(text)
		require.ErrorContains(t, err, want, text)
	}
}
