//go:build !linux

package spin

func yieldCore() {}
