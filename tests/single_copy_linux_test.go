package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/transports/shm"
	"github.com/weft/weft/ucp"
	"github.com/weft/weft/uct/ucttest"
)

// These are about shm.
func init() { notInVM = append(notInVM, "^TestSingleCopy") }

func TestSingleCopyConforms(t *testing.T) {
	t.Setenv(singleCopyVariable, "always")
	testenv.Short(t)
	ucttest.Run(t, shm.Transport())
}

func TestSingleCopySettingIsChecked(t *testing.T) {
	t.Setenv(singleCopyVariable, "sometimes")
	_, err := ucp.NewWorker(config("shm"))
	require.ErrorContains(t, err, `WEFT_SHM_SINGLE_COPY="sometimes": want "auto", "never" or "always"`)
}
