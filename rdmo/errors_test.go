package rdmo

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFlushErrorSpeaksOfLaterFailuresOnlyIfThereAreAny(t *testing.T) {
	require.EqualError(t, &FlushError{Failed: 1, First: 7, Err: ErrFull}, "posted operation 7 failed: the log is full")
	require.EqualError(t, &FlushError{Failed: 3, First: 7, Err: ErrFull}, "posted operation 7 failed, as did 2 more: the log is full")
}
