package cpu

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestCopyAgreesWithTheBuiltIn(t *testing.T) {
	const most = 4*wideMin + 200
	rng := rand.New(rand.NewPCG(1, 1))
	src := make([]byte, most+128)
	for k := range src {
		src[k] = byte(1 + rng.IntN(255))
	}
	got, want := make([]byte, len(src)), make([]byte, len(src))
	for n := range most {
		for range 8 {
			from, to, slack := rng.IntN(64), rng.IntN(64), rng.IntN(3)
			clear(got)
			clear(want)
			dstLen, srcLen := n+slack/2, n+slack%2
			if Copy(got[to:][:dstLen], src[from:][:srcLen]) != copy(want[to:][:dstLen], src[from:][:srcLen]) || !bytes.Equal(got, want) {
				t.Fatalf("%d bytes from offset %d to offset %d", n, from, to)
			}
		}
	}
}

func TestCopyWords(t *testing.T) {
	src := []byte("abcdefghijklmnopqrstuvwx")
	for n := range src {
		for room := range src {
			got, want := make([]byte, len(src)), make([]byte, len(src))
			fits := n >= 8 && n <= 16 && room >= n
			if fits {
				copy(want, src[:n])
			}
			if CopyWords(got[:room], src[:n]) != fits || !bytes.Equal(got, want) {
				t.Fatalf("%d bytes into %d: %q", n, room, got)
			}
		}
	}
}
