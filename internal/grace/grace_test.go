package grace

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestEndsAtItsLimitOrWithItsParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := Within(t.Context(), time.Second)
		defer cancel()
		<-ctx.Done()
		require.Equal(t, time.Second, time.Since(start))

		parent, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		ctx, cancel = Within(parent, time.Second)
		defer cancel()
		<-ctx.Done()
		require.Equal(t, time.Second+time.Millisecond, time.Since(start))
	})
}
