package perftest

import (
	"context"
	"sync"
)

// together calls f for 0 to n-1 at once, and returns the first error, which ends the others' context.
func together(ctx context.Context, n int, f func(ctx context.Context, thread int) error) error {
	if n == 1 {
		return f(ctx, 0)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var threads sync.WaitGroup
	var failed sync.Once
	var first error
	for thread := range n {
		threads.Go(func() {
			if err := f(ctx, thread); err != nil {
				failed.Do(func() { first = err })
				cancel()
			}
		})
	}
	threads.Wait()
	return first
}
