//go:build !linux

package trace

import (
	"errors"
	"fmt"
)

func attach(int) (recorder, error) {
	return nil, fmt.Errorf("tracing needs Linux: %w", errors.ErrUnsupported)
}
