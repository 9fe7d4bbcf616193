package shm

import (
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/limit"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/ring"
	"github.com/weft/weft/internal/setting"
	"github.com/weft/weft/uct"
)

type endpoint struct {
	in      ring.Consumer
	out     ring.Producer
	pending uct.PendingQueue
	err     error // why it failed or closed

	active  bool // in iface.active
	starved bool // a send was refused, and the return of room is yet to be reported
	closed  bool
	idle    int    // calls of Progress since the last message
	seen    uint64 // in.Count() at the last of them

	up      uct.Upcalls
	iface   *iface
	link    list.Link[endpoint]
	socket  int
	watcher watcher
	segment segment

	bulkPages
	attacher
	barrier atomic.Uint32
}

// newEndpoint takes seg and, unless it fails, socket.
func (i *iface) newEndpoint(socket int, seg segment, dialed bool) (*endpoint, error) {
	e := &endpoint{iface: i, socket: socket, segment: seg}
	e.watcher.ready = e.socketReady
	if err := i.sockets.Watch(socket, &e.watcher, false); err != nil {
		seg.unmap()
		return nil, err
	}
	in, out := seg.rings(dialed)
	e.in, e.out = ring.NewConsumer(in, &e.out, e.bell, e.fail), ring.NewProducer(out, e.bell)
	i.endpoints.PushBack(&e.link, e)
	e.heat()
	return e, nil
}

func (e *endpoint) reportTo(up uct.Upcalls) {
	e.in.Receive, e.up = up.Receive, up
	if when := e.iface.singleCopy; when != setting.Never && up.Place != nil {
		e.in.Borrow(&peerMemory{socket: e.socket, fallback: e.iface.params.Fallback}, up.Place, when == setting.Always)
	}
}

func (e *endpoint) ops() uct.EndpointOps {
	return uct.EndpointOps{
		AMShort:      e.out.Sender(e.amShort),
		AMShortIov:   e.amShortIov,
		AMBcopy:      e.amBcopy,
		AMZcopy:      e.amZcopy,
		ZcopyPays:    e.zcopyPays,
		Reclaim:      e.reclaim,
		Unplace:      e.in.Unplace,
		Pull:         e.in.Puller(),
		Attach:       e.attach,
		Detach:       e.detach,
		Mapped:       mappingOf,
		PutShort:     e.putShort,
		PutBcopy:     e.putBcopy,
		PutZcopy:     e.putZcopy,
		GetShort:     e.getShort,
		GetBcopy:     e.getBcopy,
		GetZcopy:     e.getZcopy,
		AtomicPost:   e.atomicPost,
		AtomicFetch:  e.atomicFetch,
		Fence:        e.fence,
		Room:         e.room,
		PendingAdd:   e.pendingAdd,
		PendingPurge: e.pending.Purge,
		Close:        func() error { e.close(); return nil },
	}
}

func (e *endpoint) amShort(id am.ID, header uint64, data []byte) error {
	if len(data) > ring.MaxPayload {
		return limit.Size(name, len(data), ring.MaxPayload)
	}
	if !e.admits() || len(data) > ring.Inline && !e.holdBulk() || !e.out.Send(id, header, data) {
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
		dst = dst[e.out.Fill(dst, piece):]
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
	if !e.admits() || !e.holdBulk() {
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
	e.starve()
	return uct.ErrNoResource
}

func (e *endpoint) starve() {
	e.starved = true
	e.in.AllowPull(false)
}

// allowPull lets an active endpoint's owner go without progress, if nothing else needs that.
func (e *endpoint) allowPull() {
	e.in.AllowPull(len(e.iface.active) == 1 && !e.starved && !e.out.Lending())
}

func (e *endpoint) room() int {
	if e.err != nil || e.pending.Blocks() {
		return 0
	}
	return e.out.Free()
}

func (e *endpoint) hasRoom() bool { return e.out.HasRoom() && !e.releasing() }

func (e *endpoint) pendingAdd(p *uct.Pending) error {
	if e.err != nil {
		return e.err
	}
	if e.pending.Empty() && e.hasRoom() {
		return uct.ErrBusy
	}
	e.pending.Add(p)
	e.out.Divert()
	e.starve()
	e.heat()
	return nil
}

// offerRoom reports the return of room, and returns the number of events.
func (e *endpoint) offerRoom() int {
	if !e.hasRoom() {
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

// arm takes back what is lent, since nobody rings at the end of a loan.
func (e *endpoint) arm() bool {
	e.out.RecallAll()
	return e.err != nil || !e.out.Lending() && e.in.Arm() && (!e.starved || e.out.Arm())
}

func (e *endpoint) heat() {
	if !e.active {
		if len(e.iface.active) == 1 {
			e.iface.active[0].in.AllowPull(false)
		}
		e.active, e.idle = true, 0
		e.iface.active = append(e.iface.active, e)
	}
}

// cool reports whether e leaves the active endpoints, and arms it if so.
func (e *endpoint) cool() bool {
	if count := e.in.Count(); count != e.seen || e.out.Lending() {
		e.seen, e.idle = count, 0
	}
	e.idle++
	if e.active = e.err == nil && (e.idle <= coolAfter || !e.arm()); !e.active {
		e.in.AllowPull(false)
		e.out.Divert()
	}
	return !e.active
}

var ding = []byte{packetBell}

func (e *endpoint) bell() {
	// If the socket is full, a bell is on its way; if it is broken, reading says so.
	_ = send(e.socket, ding, nil)
}

func (e *endpoint) socketReady() int {
	packet, fds, err := e.iface.inlet.read(e.socket)
	defer e.iface.janitor.close(fds...)
	switch {
	case err == unix.EAGAIN || err == unix.EINTR:
		return 0
	case err == unix.ECONNRESET: // the peer left a bell unread; its last packets follow
	case err != nil && len(packet) == 0:
		e.hangUp(os.NewSyscallError("recvmsg", err))
	case len(packet) == 0:
		e.hangUp(fmt.Errorf("the peer's socket closed: %w", io.ErrUnexpectedEOF))
	default:
		if err := e.onPacket(packet, fds); err != nil {
			e.fail(err)
		}
	}
	return 1
}

func (e *endpoint) onPacket(packet []byte, fds []int) error {
	switch kind, body := packet[0], packet[1:]; {
	case kind == packetRegion && len(fds) <= 1, (kind == packetUnmappable || kind == packetNoRegion) && len(fds) == 0:
		return e.onAnswer(packet, fds)
	case len(fds) > 0:
	case kind == packetBell:
		e.heat()
		return nil
	case kind == packetRefusal:
		return fmt.Errorf("the peer refused the connection: %q", body)
	case kind == packetAttach && len(body) == len(uct.Key{}):
		return e.share(uct.Key(body))
	}
	return fmt.Errorf("a packet of kind %d with %d bytes and %d descriptors: %w", packet[0], len(packet), len(fds), uct.ErrProtocol)
}

// hangUp delivers what the peer left in the ring, and then fails.
func (e *endpoint) hangUp(cause error) {
	e.out.Collect()
	for end := e.in.Count() + ring.Slots; e.err == nil && e.in.Count() < end && e.in.Ready(); {
		e.in.Poll()
	}
	e.fail(cause)
}

func (e *endpoint) fail(cause error) {
	if e.err == nil {
		if e.stop(fmt.Errorf("shm: %w", cause)); !e.closed {
			e.up.Fail(e.err)
		}
	}
}

func (e *endpoint) stop(err error) {
	e.err, e.starved = err, false
	e.in.Stop()
	e.out.Divert()
	e.out.RecallAll()
	e.iface.sockets.Forget(e.socket)
	// Unlike closing, this reaches the peer even while a forked child holds the socket.
	_ = unix.Shutdown(e.socket, unix.SHUT_RDWR) // the peer may be gone
	e.stopAttacher(err)
	e.out.EndAll(err)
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
