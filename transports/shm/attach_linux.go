package shm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/uct"
)

// After the hello, each packet on the socket begins with its kind.
const (
	packetBell    = 0
	packetRefusal = 1 // text: why the hello was refused
	packetAttach  = 2 // a key
	// The answers to those, in order.
	packetRegion     = 3 // the rights, the size in 8 little-endian bytes, and a descriptor
	packetUnmappable = 4
	packetNoRegion   = 5
)

// maxAsked bounds the attaches that are on their way, so that they and their
// answers always fit in the socket.
const maxAsked = 8

var (
	errUnmappable = fmt.Errorf("shm: the region cannot be mapped: %w", errors.ErrUnsupported)
	errOverQuota  = fmt.Errorf("%w: too much is mapped already", errUnmappable)
	errNoRegion   = fmt.Errorf("shm: %w: the key is unknown or revoked", uct.ErrAccess)
)

// attacher maps the peer's regions.
type attacher struct {
	attaches []attach               // oldest first; the first maxAsked have been sent
	mappings map[*uct.Mapping]int64 // with their sizes
	mapped   usage
}

type attach struct {
	key    uct.Key
	remote *uct.Remote // nil once it is cancelled
	done   *uct.Completion
}

func (e *endpoint) attach(key uct.Key, remote *uct.Remote, done *uct.Completion) error {
	if e.err != nil || e.pending.Blocks() {
		return e.refuse()
	}
	if e.attaches = append(e.attaches, attach{key, remote, done}); len(e.attaches) <= maxAsked {
		e.ask(key)
	}
	return uct.ErrInProgress
}

func (e *endpoint) ask(key uct.Key) {
	if send(e.socket, append([]byte{packetAttach}, key[:]...), nil) != nil {
		_ = unix.Shutdown(e.socket, unix.SHUT_RDWR) // reading then reports the end
	}
}

// share answers the peer's attach.
func (e *endpoint) share(key uct.Key) error {
	if err := e.up.Admit(); err != nil {
		return err
	}
	answer := []byte{packetNoRegion}
	if region := e.iface.params.Memory.Find(key); region != nil {
		if fd, ok := region.Share(); ok {
			d := region.Describe()
			packet := binary.LittleEndian.AppendUint64([]byte{packetRegion, byte(d.Access)}, uint64(d.Size))
			if send(e.socket, packet, unix.UnixRights(fd)) == nil {
				return nil
			}
		}
		answer[0] = packetUnmappable // also if too many descriptors are in flight
	}
	if err := send(e.socket, answer, nil); err == unix.EAGAIN || shortage(err) { // the peer would wait for ever
		return os.NewSyscallError("answer an attach", err)
	}
	return nil // if the peer has gone, reading says so, after what it had sent
}

// onAnswer finishes the oldest attach. fds stay the caller's.
func (e *endpoint) onAnswer(packet []byte, fds []int) error {
	if len(e.attaches) == 0 {
		return fmt.Errorf("an answer to no attach: %w", uct.ErrProtocol)
	}
	a, err := e.attaches[0], errUnmappable
	if e.attaches = e.attaches[1:]; len(e.attaches) >= maxAsked {
		e.ask(e.attaches[maxAsked-1].key)
	}
	switch {
	case a.remote == nil:
	case packet[0] == packetNoRegion:
		err = errNoRegion
	case packet[0] == packetRegion && len(packet) == 10 && len(fds) == 1:
		err = e.mapRegion(a, uct.Access(packet[1]), int64(binary.LittleEndian.Uint64(packet[2:])), fds[0])
	}
	a.done.Done(err)
	return nil
}

// cancelAttaches leaves those that report to done waiting for their answers, in vain.
func (e *endpoint) cancelAttaches(done *uct.Completion) {
	cancelled := 0
	for k := range e.attaches {
		if a := &e.attaches[k]; a.done == done {
			a.remote, a.done = nil, nil
			cancelled++
		}
	}
	for range cancelled {
		done.Done(uct.ErrCanceled)
	}
}

func (e *endpoint) mapRegion(a attach, access uct.Access, size int64, fd int) error {
	remote := uct.Remote{Key: a.key, Size: size, Access: access}
	if !e.mapped.take(size) {
		return errOverQuota
	}
	m, err := uct.Map(fd, remote)
	if err != nil {
		e.mapped.give(size)
		return fmt.Errorf("%w: %w", errUnmappable, err)
	}
	if e.mappings == nil {
		e.mappings = make(map[*uct.Mapping]int64)
	}
	e.mappings[m] = size
	remote.Private = m
	*a.remote = remote
	return nil
}

func mappingOf(remote *uct.Remote) *uct.Mapping {
	m, _ := remote.Private.(*uct.Mapping)
	return m
}

func (e *endpoint) detach(remote *uct.Remote) {
	if m := mappingOf(remote); m != nil {
		e.unmap(m)
		remote.Private = nil
	}
}

func (e *endpoint) unmap(m *uct.Mapping) {
	if size, ok := e.mappings[m]; ok {
		m.Close()
		e.mapped.give(size)
		delete(e.mappings, m)
	}
}

func (e *endpoint) stopAttacher(err error) {
	for m := range e.mappings {
		e.unmap(m)
	}
	attaches := e.attaches
	e.attacher = attacher{}
	for _, a := range attaches {
		a.done.Done(err)
	}
}
