//go:build linux

package transport_test

import (
	"testing"

	"github.com/weft/weft/examples/transport"
	"github.com/weft/weft/uct/ucttest"
)

func TestConformance(t *testing.T) {
	ucttest.Run(t, transport.Transport())
}
