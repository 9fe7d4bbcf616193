//go:build !linux

package perftest

import "errors"

// Pin keeps this process to the CPUs, on Linux.
func (CPUs) Pin() error { return errors.New("pinning to CPUs needs Linux") }
