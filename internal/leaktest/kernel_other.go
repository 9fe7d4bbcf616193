//go:build !linux

package leaktest

func (h holdings) addKernelObjects() error { return nil }
