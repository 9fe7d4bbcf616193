package tcp_test

import (
	"os"

	"github.com/weft/weft/internal/testenv"
)

// The examples name no device, and the tests must stay on this host.
func init() { check(os.Setenv("WEFT_DEVICES", testenv.Loopback())) }
