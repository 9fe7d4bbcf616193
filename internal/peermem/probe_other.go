//go:build !linux

package peermem

import (
	"context"
	"errors"
	"io"
)

// Probe cannot tell on this system.
func Probe(context.Context, ...string) (forbidden, err error) { return nil, errors.ErrUnsupported }

// Serve is never asked for on this system.
func Serve(io.Writer, string) error { return errors.ErrUnsupported }
