//go:build !linux

package census

func (Census) addKernelObjects() error { return nil }
