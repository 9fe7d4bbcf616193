package tests

import (
	"testing"

	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/transports/self"
	"github.com/weft/weft/transports/tcp"
	"github.com/weft/weft/uct/ucttest"
)

func TestSelfConforms(t *testing.T) {
	testenv.Short(t)
	ucttest.Run(t, self.Transport())
}

func TestTCPConforms(t *testing.T) {
	testenv.Short(t)
	ucttest.Run(t, tcp.Transport())
}
