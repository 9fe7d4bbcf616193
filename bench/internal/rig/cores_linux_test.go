package rig

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/testenv"
)

func TestChildIsPinnedAndInheritsNoSettings(t *testing.T) {
	c, err := FirstCores()
	testenv.Need(t, "two cores", err)
	t.Setenv("UCX_TLS", "inherited")
	t.Setenv("WEFT_DEVICES", "inherited")
	script := `grep Cpus_allowed_list /proc/self/status; echo "$UCX_TLS,$WEFT_DEVICES,$WEFT_TRANSPORTS"`
	out, err := c.Client.Output(Command(t.Context(), []string{"WEFT_TRANSPORTS=tcp"}, "sh", "-c", script))
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprintf("Cpus_allowed_list:\t%d\n,,tcp\n", c.Client), string(out))
}
