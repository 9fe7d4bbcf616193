package tests

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/ucp"
)

const (
	small = 100      // always eager by default
	large = 1 << 20  // goes by rendezvous with the option rendezvous
	huge  = 32 << 20 // more than the default budget, a ring or a socket holds
)

// period is a prime, so that a fragment put in the wrong place shows.
const period = 1_000_003

// noise is the same in every process. It has no zero byte, so neither a fresh
// buffer nor a cleared one passes for a message.
var noise = sync.OnceValue(func() []byte {
	rng := rand.New(rand.NewPCG(1, 2))
	b := make([]byte, period)
	for i := range b {
		b[i] = byte(1 + rng.IntN(255))
	}
	return bytes.Repeat(b, 3*large/period+3)
})

// longNoise begins with noise. It is apart because most children would take longer over it than over their task.
var longNoise = sync.OnceValue(func() []byte { return bytes.Repeat(noise()[:period], scaled(huge, 3*large)/period+3) })

// payload returns the bytes of message id. They may be shared: clone them to write.
func payload(id, size int) []byte {
	start, source := id%period*7919%period, noise()
	if start+size > len(source) {
		source = longNoise()
	}
	if start+size > len(source) {
		return bytes.Repeat(source[start:start+period], size/period+1)[:size:size]
	}
	return source[start : start+size : start+size]
}

// checkBytes says where got departs from want, without printing megabytes.
func checkBytes(got, want []byte) error {
	if bytes.Equal(got, want) {
		return nil
	}
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return fmt.Errorf("byte %d of %d is %#x, want %#x", i, len(want), got[i], want[i])
		}
	}
	return fmt.Errorf("got %d bytes, want %d", len(got), len(want))
}

// checkWhole checks that a receive into buf delivered all of want.
func checkWhole(info ucp.Info, buf, want []byte) error {
	if info.N != len(want) || info.Size != len(want) {
		return fmt.Errorf("placed %d bytes of %d, want %d", info.N, info.Size, len(want))
	}
	return checkBytes(buf[:info.N], want)
}

func requireUntouched(t *testing.T, b []byte) {
	t.Helper()
	require.Equal(t, len(b), bytes.Count(b, []byte{0}), "written to memory that was not lent")
}
