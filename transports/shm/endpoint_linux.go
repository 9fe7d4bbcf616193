package shm

import (
	"fmt"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/internal/limit"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/ring"
	"github.com/weft/weft/uct"
)

type endpoint struct {
	in      ring.Consumer
	out     ring.Producer
	onFail  func(error)
	pending uct.PendingQueue
	err     error // why it failed or closed

	active  bool // in iface.active
	starved bool // a send was refused, and the return of room is yet to be reported
	closed  bool
	idle    int    // calls of Progress since the last message
	seen    uint64 // in.Count() at the last of them

	iface   *iface
	link    list.Link[endpoint]
	socket  int
	watcher watcher
	segment segment
}

// newEndpoint takes socket and seg, unless it fails.
func (i *iface) newEndpoint(socket int, seg segment, dialed bool) (*endpoint, error) {
	e := &endpoint{iface: i, socket: socket, segment: seg}
	e.watcher.ready = e.socketReady
	if err := i.sockets.Watch(socket, &e.watcher, false); err != nil {
		return nil, err
	}
	in, out := seg.rings(dialed)
	e.in, e.out = ring.NewConsumer(in, &e.out, e.bell, e.fail), ring.NewProducer(out, e.bell)
	i.endpoints.PushBack(&e.link, e)
	e.heat()
	return e, nil
}

func (e *endpoint) reportTo(up uct.Upcalls) { e.in.Receive, e.onFail = up.Receive, up.Fail }

func (e *endpoint) ops() uct.EndpointOps {
	return uct.EndpointOps{
		AMShort:      e.out.Sender(e.amShort),
		AMShortIov:   e.amShortIov,
		AMBcopy:      e.amBcopy,
		PendingAdd:   e.pendingAdd,
		PendingPurge: e.pending.Purge,
		Close:        func() error { e.close(); return nil },
	}
}

func (e *endpoint) amShort(id am.ID, header uint64, data []byte) error {
	if len(data) > ring.MaxPayload {
		return limit.Size(name, len(data), ring.MaxPayload)
	}
	if !e.admits() || !e.out.Send(id, header, data) {
		return e.refuse()
	}
	return nil
}

func (e *endpoint) amShortIov(id am.ID, header uint64, iov [][]byte) error {
	size, err := limit.Iov(name, iov, maxIov, ring.MaxPayload)
	if err != nil {
		return err
	}
	dst := e.reserve(size)
	if dst == nil {
		return e.refuse()
	}
	for _, piece := range iov {
		dst = dst[cpu.Copy(dst, piece):]
	}
	e.out.Commit(id, header, size)
	return nil
}

func (e *endpoint) amBcopy(id am.ID, header uint64, pack func([]byte) int) error {
	dst := e.reserve(maxBcopy)
	if dst == nil {
		return e.refuse()
	}
	e.out.Commit(id, header, len(dst[:pack(dst)]))
	return nil
}

func (e *endpoint) reserve(n int) []byte {
	if !e.admits() {
		return nil
	}
	return e.out.Reserve(n)
}

// admits reports whether a send may be tried. An answer is likely to follow one,
// so the endpoint becomes active.
func (e *endpoint) admits() bool {
	if e.err != nil || e.pending.Blocks() {
		return false
	}
	e.heat()
	return true
}

func (e *endpoint) refuse() error {
	if e.err != nil {
		return e.err
	}
	e.starved = true
	return uct.ErrNoResource
}

func (e *endpoint) pendingAdd(p *uct.Pending) error {
	if e.err != nil {
		return e.err
	}
	if e.pending.Empty() && e.out.HasRoom() {
		return uct.ErrBusy
	}
	e.pending.Add(p)
	e.out.Divert()
	e.starved = true
	e.heat()
	return nil
}

// offerRoom reports the return of room, and returns the number of events.
func (e *endpoint) offerRoom() int {
	if !e.out.HasRoom() {
		return 0
	}
	e.starved = false
	n := 1 + e.pending.Dispatch()
	if !e.pending.Empty() {
		e.starved = e.err == nil
		e.out.Divert()
	}
	return n
}

func (e *endpoint) arm() bool {
	return e.err != nil || e.in.Arm() && (!e.starved || e.out.Arm())
}

func (e *endpoint) heat() {
	if !e.active {
		e.active, e.idle = true, 0
		e.iface.active = append(e.iface.active, e)
	}
}

// cool reports whether e leaves the active endpoints, and arms it if so.
func (e *endpoint) cool() bool {
	if count := e.in.Count(); count != e.seen {
		e.seen, e.idle = count, 0
	}
	e.idle++
	if e.active = e.err == nil && (e.idle <= coolAfter || !e.arm()); !e.active {
		e.out.Divert()
	}
	return !e.active
}

// ding is a bell on the socket. Any longer packet is a refusal.
var ding = []byte{0}

func (e *endpoint) bell() {
	// If the socket is full, a bell is on its way; if it is broken, reading says so.
	_ = send(e.socket, ding, nil)
}

func (e *endpoint) socketReady() int {
	packet, fds, err := e.iface.inlet.read(e.socket)
	e.iface.janitor.close(fds...)
	switch {
	case err == unix.EAGAIN || err == unix.EINTR:
		return 0
	case err == unix.ECONNRESET: // the peer left a bell unread; its last packets follow
	case err != nil:
		e.hangUp(os.NewSyscallError("recvmsg", err))
	case len(fds) > 0:
		e.fail(fmt.Errorf("the peer sent descriptors: %w", uct.ErrProtocol))
	case len(packet) == 0:
		e.hangUp(fmt.Errorf("the peer's socket closed: %w", io.ErrUnexpectedEOF))
	case len(packet) == len(ding):
		e.heat()
	default:
		e.fail(fmt.Errorf("the peer refused the connection: %q", packet))
	}
	return 1
}

// hangUp delivers what the peer left in the ring, and then fails.
func (e *endpoint) hangUp(cause error) {
	for end := e.in.Count() + ring.Slots; e.err == nil && e.in.Count() < end && e.in.Ready(); {
		e.in.Poll()
	}
	e.fail(cause)
}

func (e *endpoint) fail(cause error) {
	if e.err == nil {
		e.stop(fmt.Errorf("shm: %w", cause))
		e.onFail(e.err)
	}
}

func (e *endpoint) stop(err error) {
	e.err, e.starved = err, false
	e.in.Stop()
	e.out.Divert()
	e.iface.sockets.Forget(e.socket)
	// Unlike closing, this reaches the peer even while a forked child holds the socket.
	_ = unix.Shutdown(e.socket, unix.SHUT_RDWR) // the peer may be gone
}

func (e *endpoint) close() {
	if e.closed {
		return
	}
	e.closed = true
	e.stop(net.ErrClosed)
	e.pending.Purge(nil)
	i := e.iface
	i.endpoints.Remove(&e.link)
	if i.closing = append(i.closing, e); !i.polling {
		i.release()
	}
	i.janitor.close(e.socket)
}
