package spin

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestPacerIsDueOnlyAfterItsTime(t *testing.T) {
	var p Pacer
	for range 3 {
		began, turns := time.Now(), 1
		for ; !p.Due(); turns++ {
			if time.Since(began) > time.Minute {
				t.Fatal("it is never due")
			}
		}
		assert.GreaterOrEqual(t, turns, turnsPerLook)
	}
	assert.False(t, new(Pacer).Due())
}

func TestLoads(t *testing.T) {
	region := make([]byte, 16)
	for i := range region {
		region[i] = byte(100 + i)
	}
	for i, want := range region {
		assert.Equal(t, want, Byte(region, i))
	}
	assert.Equal(t, binary.NativeEndian.Uint64(region), Word(region, 8))
	assert.Equal(t, uint64(binary.NativeEndian.Uint32(region)), Word(region, 4))
}
