package tests

import (
	"testing"

	"github.com/weft/weft/transports/shm"
	"github.com/weft/weft/uct/ucttest"
)

func TestShmConforms(t *testing.T) { ucttest.Run(t, shm.Transport()) }
