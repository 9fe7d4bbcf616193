//go:build !amd64

package cycles

// Now reads the monotonic clock.
func Now() Count { return nowPortable() }
