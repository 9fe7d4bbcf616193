package cure

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAdviceTravelsUnseen(t *testing.T) {
	err := fmt.Errorf("read: %w", With(io.EOF, "send more"))
	require.EqualError(t, err, "read: EOF")
	require.ErrorIs(t, err, io.EOF)
	require.Equal(t, "send more", Of(err))
	require.Equal(t, "send more; wait", Of(errors.Join(err, io.EOF, With(err, "wait"), err)))
	require.Equal(t, "wait", Of(With(err, "wait")))
	require.Empty(t, Of(io.EOF))
	require.Empty(t, Of(nil))
}
