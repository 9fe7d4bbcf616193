//go:build !linux

package trace

import (
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAttachIsUnsupported(t *testing.T) {
	_, err := Attach(os.Getpid())
	require.ErrorIs(t, err, errors.ErrUnsupported)
}
