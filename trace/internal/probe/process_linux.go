package probe

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// process holds a pidfd, and watches it.
type process struct {
	file    *os.File
	raw     syscall.RawConn
	exited  chan struct{} // closed when the last thread has ended
	watched chan struct{} // closed when the watching has
}

func openProcess(pid int) (*process, error) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		return nil, os.NewSyscallError("pidfd_open", err)
	}
	p := &process{file: os.NewFile(uintptr(fd), "pidfd"), exited: make(chan struct{}), watched: make(chan struct{})}
	if p.raw, err = p.file.SyscallConn(); err != nil {
		return nil, errors.Join(err, p.file.Close())
	}
	go func() {
		defer close(p.watched)
		if p.raw.Read(readable) == nil {
			close(p.exited)
		}
	}()
	return p, nil
}

func readable(fd uintptr) bool {
	for {
		if n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); err != unix.EINTR {
			return n > 0
		}
	}
}

// hasExited asks the kernel, of which the channel lags behind.
func (p *process) hasExited() (exited bool) {
	err := p.raw.Control(func(fd uintptr) { exited = readable(fd) })
	return exited || err != nil
}

func (p *process) close() error {
	err := p.file.Close()
	<-p.watched
	return err
}
