package shm_test

import (
	"testing"

	"github.com/weft/weft/transports/shm"
	"github.com/weft/weft/uct/ucttest"
)

func TestConforms(t *testing.T) {
	ucttest.Run(t, shm.Transport())
}
