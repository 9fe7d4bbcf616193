package ucttest

import "golang.org/x/sys/unix"

// readable reports whether an owner that sleeps on fd would wake now.
func readable(fd int) bool {
	fds := [1]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	n, _ := unix.Poll(fds[:], 0) // after an interrupt, the caller looks again
	return n > 0 && fds[0].Revents&unix.POLLIN != 0
}
