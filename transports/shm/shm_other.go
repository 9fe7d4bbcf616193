//go:build !linux

package shm

import (
	"errors"
	"fmt"

	"github.com/weft/weft/uct"
)

func open(uct.Params) (uct.IfaceOps, error) {
	return uct.IfaceOps{}, fmt.Errorf("shm: needs Linux: %w", errors.ErrUnsupported)
}
