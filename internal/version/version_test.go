package version

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAgree(t *testing.T) {
	v, err := Range{1, 3}.Agree(Range{2, 5})
	require.NoError(t, err)
	require.Equal(t, uint8(3), v)

	_, err = Range{1, 1}.Agree(Range{2, 5})
	require.EqualError(t, err, "no common format: one side speaks version 1, the other versions 2 to 5")
}
