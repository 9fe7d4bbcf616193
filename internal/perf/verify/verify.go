// Package verify gives each payload of a measurement contents that both sides can
// work out, and checks them. They differ from word to word, from message to message
// and from run to run, so that bytes which are misplaced or stale are found too.
package verify

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// ErrDamaged reports that data did not arrive as it was sent.
var ErrDamaged = errors.New("verification failed")

// Run is one run of a loop, the same on both sides.
type Run struct {
	Number uint64 // differs from those of the runs before
	Size   int    // of each payload
}

// stride is odd, so no two words of a payload are equal.
const stride = 0x9e3779b97f4a7c15

// first returns the first word of a message. The multiplications carry each bit of the
// numbers upwards, and the shifts bring it down to the bytes that a short payload has.
func (r Run) first(message int) uint64 {
	w := (r.Number<<40 + uint64(message) + 1) * stride
	w = (w ^ w>>29) * stride
	return w ^ w>>32
}

// Write fills b with the payload of a message, or with its start.
func (r Run) Write(b []byte, message int) {
	w := r.first(message)
	for ; len(b) >= 8; b, w = b[8:], w+stride {
		binary.LittleEndian.PutUint64(b, w)
	}
	for i := range b {
		b[i] = byte(w >> (8 * i))
	}
}

// Check returns an error that matches ErrDamaged unless b is the payload of a message.
func (r Run) Check(b []byte, message int) error {
	if len(b) != r.Size {
		return fmt.Errorf("%w: payload %d has %d bytes, not %d", ErrDamaged, message, len(b), r.Size)
	}
	rest, w := b, r.first(message)
	for len(rest) >= 8 && binary.LittleEndian.Uint64(rest) == w {
		rest, w = rest[8:], w+stride
	}
	for i, got := range rest[:min(len(rest), 8)] {
		if want := byte(w >> (8 * i)); got != want {
			return fmt.Errorf("%w: payload %d has %#02x at byte %d of %d, not %#02x", ErrDamaged, message, got, len(b)-len(rest)+i, len(b), want)
		}
	}
	if len(rest) >= 8 { // it lies in shared memory
		return fmt.Errorf("%w: payload %d changed while it was read", ErrDamaged, message)
	}
	return nil
}

// Number returns an error that matches ErrDamaged unless what has the value wanted.
func Number(what string, got, want uint64) error {
	if got != want {
		return fmt.Errorf("%w: %s is %d, not %d", ErrDamaged, what, got, want)
	}
	return nil
}
