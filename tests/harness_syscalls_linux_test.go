package tests

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/testenv"
)

// This file lets a test see the system calls of a child, on all its threads. The child gives
// itself a seccomp filter that holds each call until the parent has noted it and let it go on.

// systemCall is one that a child made.
type systemCall struct {
	number int32
	sends  bool     // it writes to a socket
	memory []extent // that it offered to the kernel, if it sends or receives
}

// extent is memory of the child's, laid out as an iovec.
type extent struct{ Base, Len uintptr }

func extentOf(b []byte) extent { return extent{uintptr(unsafe.Pointer(&b[0])), uintptr(len(b))} }

// noted calls f in a child. The parent notes the system calls meanwhile.
func noted(f func() error) error {
	unix.Getppid() // which nothing else calls
	defer unix.Getppid()
	return f()
}

var submitCalls = newChildTask("submit system calls", func(context.Context, *puppet, nothing) (nothing, error) {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_NANOSLEEP, Jt: 1}, // the pulse of Go's runtime
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return nothing{}, err
	}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH |
		unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV // or a signal could have one call noted twice
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return nothing{}, errno
	}
	return nothing{}, nil
})

// watchCalls returns a channel that gets the system calls of each of c's uses of noted.
func (c *child) watchCalls() <-chan []systemCall {
	t, pid := c.t, c.cmd.Process.Pid
	t.Helper()
	process, err := unix.PidfdOpen(pid, 0)
	testenv.Need(t, "pidfd_open", err)
	defer unix.Close(process)

	// The child cannot name the filter's descriptor: that would take a system call.
	submitCalls.start(c, nothing{})
	answered := async(func() error {
		var a answer
		if err := c.answers.Decode(&a); err != nil || a.Err == "" {
			return err
		}
		return errors.New(a.Err)
	})
	theirs := -1
	for deadline := time.Now().Add(watchdog); theirs < 0; theirs = findListener(pid) {
		select {
		case err := <-answered:
			testenv.Need(t, "seccomp notification", err)
		case <-time.After(time.Millisecond):
			require.True(t, time.Now().Before(deadline), "the child has no filter")
		}
	}
	listener, err := unix.PidfdGetfd(process, theirs, 0)
	testenv.Need(t, "pidfd_getfd", err)

	spans := make(chan []systemCall, 1)
	ended := async(func() error { return errors.Join(noteCalls(listener, pid, spans), unix.Close(listener)) })
	t.Cleanup(func() {
		c.kill()
		assert.NoError(t, await(t, ended))
	})
	require.NoError(t, await(t, answered))
	return spans
}

func findListener(pid int) int {
	for fd := range 64 {
		if kind, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, fd)); kind == "anon_inode:seccomp notify" {
			return fd
		}
	}
	return -1
}

// heldCall is the kernel's struct seccomp_notif.
type heldCall struct {
	id     uint64
	_      [2]uint32
	number int32
	_      uint32
	_      uint64
	args   [6]uint64
}

// verdictOnCall is its struct seccomp_notif_resp.
type verdictOnCall struct {
	id    uint64
	_     int64
	_     int32
	flags uint32
}

// noteCalls serves a filter until its process has ended.
func noteCalls(listener, pid int, spans chan<- []systemCall) error {
	var calls []systemCall
	for noting := false; ; {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); err != nil && err != unix.EINTR || ready[0].Revents&unix.POLLHUP != 0 {
			return err
		}
		var held heldCall
		if ready[0].Revents&unix.POLLIN == 0 || ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &held) != 0 {
			continue // a signal came first
		}
		if held.number == unix.SYS_GETPPID {
			if noting = !noting; !noting {
				spans <- calls
				calls = nil
			}
		} else if noting {
			call, err := held.describe(pid)
			if err != nil {
				return err
			}
			calls = append(calls, call)
		}
		// Any other failure means that the child has been killed.
		verdict := verdictOnCall{id: held.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		for errno := unix.EINTR; errno == unix.EINTR; {
			errno = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &verdict)
		}
	}
}

func ioctl[T any](fd int, request uintptr, arg *T) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(arg)))
	return errno
}

func (h *heldCall) describe(pid int) (call systemCall, err error) {
	call = systemCall{number: h.number, sends: h.number == unix.SYS_SENDTO || h.number == unix.SYS_SENDMSG}
	switch h.number {
	case unix.SYS_SENDTO, unix.SYS_RECVFROM:
		call.memory = []extent{{uintptr(h.args[1]), uintptr(h.args[2])}}
	case unix.SYS_SENDMSG, unix.SYS_RECVMSG:
		var msghdr [2]extent // its name, and its vector with the count of entries
		if err = peek(pid, uintptr(h.args[1]), msghdr[:]); err == nil {
			call.memory = make([]extent, msghdr[1].Len)
			err = peek(pid, msghdr[1].Base, call.memory)
		}
	}
	return call, err
}

func peek(pid int, from uintptr, into []extent) error {
	size := len(into) * int(unsafe.Sizeof(extent{}))
	local := unix.Iovec{Base: (*byte)(unsafe.Pointer(&into[0]))}
	local.SetLen(size)
	return errOf(unix.ProcessVMReadv(pid, []unix.Iovec{local}, []unix.RemoteIovec{{Base: from, Len: size}}, 0))
}
