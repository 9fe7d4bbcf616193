package cycles

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestCountersAdvance(t *testing.T) {
	for name, now := range map[string]func() Count{"native": Now, "portable": nowPortable} {
		t.Run(name, func(t *testing.T) {
			before := now()
			time.Sleep(20 * time.Millisecond) // longer than a tick of the coarsest system clock
			assert.Greater(t, now(), before)
			assert.Zero(t, testing.AllocsPerRun(100, func() { now() }))
		})
	}
}

func TestInIsProportional(t *testing.T) {
	assert.Zero(t, In(0))
	assert.Positive(t, In(time.Second))
	assert.InEpsilon(t, 60*float64(In(time.Second)), float64(In(time.Minute)), 1e-6)
}
