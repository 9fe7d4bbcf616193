package shm

import (
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/label"
)

// maxDescriptors is the most that the kernel lets one packet carry.
const maxDescriptors = 253

// inlet reads packets. It always has room for their descriptors, which the kernel
// would otherwise close on the owner's thread; see janitor.
type inlet struct {
	packet  [256]byte
	control [unix.SizeofCmsghdr + 4*maxDescriptors + 4]byte
}

// read returns a packet, valid until the next call, and the descriptors that came
// with it, which are the caller's also after an error. An error is a bare errno.
func (in *inlet) read(socket int) (packet []byte, fds []int, err error) {
	// unix.Recvmsg allocates, and this is on the path of every wake-up.
	iov := unix.Iovec{Base: &in.packet[0]}
	iov.SetLen(len(in.packet))
	msg := unix.Msghdr{Iov: &iov, Control: &in.control[0]}
	msg.SetIovlen(1)
	msg.SetControllen(len(in.control))
	n, _, errno := unix.Syscall(unix.SYS_RECVMSG, uintptr(socket), uintptr(unsafe.Pointer(&msg)), unix.MSG_CMSG_CLOEXEC)
	if errno != 0 {
		return nil, nil, errno
	}
	messages, _ := unix.ParseSocketControlMessage(in.control[:msg.Controllen]) // the kernel wrote it
	for k := range messages {
		if rights, err := unix.ParseUnixRights(&messages[k]); err == nil {
			fds = append(fds, rights...)
		}
	}
	if msg.Flags&unix.MSG_CTRUNC != 0 {
		err = unix.EMFILE
	}
	return in.packet[:n], fds, err
}

const (
	maxUnclosed = 1024
	// janitorGrace is how long closing an interface waits for the janitor.
	janitorGrace = time.Second
)

// janitor closes descriptors that came from a peer, and sockets that may hold
// some, on a goroutine that runs while there are any. Such a close takes as long
// as the sender likes: a socket can linger, and a file system can stall.
type janitor struct {
	mu    sync.Mutex
	queue []int
	idle  chan struct{} // closed when the goroutine ends; nil if none runs
}

func (j *janitor) close(fds ...int) {
	if len(fds) == 0 {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.queue = append(j.queue, fds...); j.idle == nil {
		j.idle = make(chan struct{})
		go j.run()
	}
}

func (j *janitor) run() {
	label.SHM.Take()
	j.mu.Lock()
	defer j.mu.Unlock()
	for len(j.queue) > 0 {
		fd := j.queue[0]
		j.queue = j.queue[1:]
		j.mu.Unlock()
		discard(fd)
		j.mu.Lock()
	}
	close(j.idle)
	j.idle = nil
}

// behind reports whether so many wait that no new peer should be admitted.
func (j *janitor) behind() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.queue) > maxUnclosed
}

func (j *janitor) wait() {
	j.mu.Lock()
	idle := j.idle
	j.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(janitorGrace):
		}
	}
}
