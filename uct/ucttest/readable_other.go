//go:build !linux

package ucttest

// readable is never true here: owners sleep until Wake.
func readable(int) bool { return false }
