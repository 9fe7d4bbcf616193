package tcp_test

import (
	"testing"

	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/transports/tcp"
	"github.com/weft/weft/uct/ucttest"
)

func TestConforms(t *testing.T) {
	testenv.Short(t)
	ucttest.Run(t, tcp.Transport())
}
