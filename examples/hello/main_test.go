package main

import (
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/leaktest"
)

func TestHello(t *testing.T) {
	devices, err := net.Interfaces()
	require.NoError(t, err)
	lo := slices.IndexFunc(devices, func(d net.Interface) bool { return d.Flags&net.FlagLoopback != 0 })
	require.NotEqual(t, -1, lo, "no loopback device")
	t.Setenv("WEFT_DEVICES", devices[lo].Name)

	best := "tcp"
	if runtime.GOOS == "linux" {
		best = "shm"
	}
	for allow, want := range map[string]string{"": best, "tcp": "tcp"} {
		t.Run("WEFT_TRANSPORTS="+allow, func(t *testing.T) {
			leaktest.Check(t)
			t.Setenv("WEFT_TRANSPORTS", allow)
			var out strings.Builder
			require.NoError(t, run(&out))
			assert.Equal(t, `received "hello, weft" over `+want+"\n", out.String())
		})
	}
}
