package rc

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/rdmatest"
	"github.com/weft/weft/transports/rc/internal/verbs"
)

func TestInlineLimitIsWhatTheDeviceGrants(t *testing.T) {
	for name, c := range map[string]struct{ refusesOver, grants, want int }{
		"more than was asked": {1024, 316, 220},
		"less, and no error":  {1024, 32, 32},
		"a refusal":           {101, 101, 96},
		"none":                {0, 0, 0},
	} {
		var d device
		require.NoError(t, d.findInline(func(asked verbs.Capacity) (int, error) {
			if int(asked.Inline) > c.refusesOver {
				return 0, unix.EINVAL
			}
			return c.grants, nil
		}), name)
		require.Equal(t, c.want, d.inline, name)
	}
	require.ErrorIs(t, new(device).findInline(func(verbs.Capacity) (int, error) { return 0, unix.EOPNOTSUPP }), unix.EOPNOTSUPP)
}

func TestSoftRoCEGrantsTheLargestInlineLimit(t *testing.T) {
	rdmatest.NeedVM(t)
	require.Equal(t, 220, newRig(t).x.devices[0].inline)
}
