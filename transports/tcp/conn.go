package tcp

import (
	"context"
	"fmt"
	"net"

	"github.com/weft/weft/internal/soft"
	"github.com/weft/weft/uct"
)

// conn is an endpoint.
type conn struct {
	iface  *iface
	socket socket // nil until connected, and after the end
	up     uct.Upcalls
	remote *soft.Endpoint
	err    error // why it failed or closed
	reader
	writer

	watched     bool // the driver has the socket
	watchedRoom bool // and reports room on it

	attr       uct.EndpointAttr
	cancelDial context.CancelFunc // nil if it was accepted
}

// established is the result of a handshake.
type established struct {
	socket socket
	attr   uct.EndpointAttr
}

func (c *conn) ops() uct.EndpointOps {
	return uct.EndpointOps{
		AMShort:      c.amShort,
		AMShortIov:   c.amShortIov,
		AMBcopy:      c.amBcopy,
		AMZcopy:      c.amZcopy,
		Keep:         c.keep,
		Reclaim:      c.reclaim,
		Unplace:      c.unplace,
		Room:         c.room,
		BeginBatch:   c.beginBatch,
		EndBatch:     c.endBatch,
		PendingAdd:   c.pendingAdd,
		PendingPurge: c.pending.Purge,
		Query:        func() uct.EndpointAttr { return c.attr },
		Close:        c.close,
	}
}

func (c *conn) start(e established) {
	c.socket, c.attr = e.socket, e.attr
	c.watch()
}

// service does what the socket allows, and returns the number of events.
func (c *conn) service() int {
	n := 0
	if c.starved || c.stalled {
		n = c.resume()
	}
	if c.socket != nil {
		n += c.receive()
	}
	if n > 0 && c.socket != nil {
		c.iface.focus.saw(c)
	}
	return n
}

// watch has the driver report input, and room while anyone waits for that.
func (c *conn) watch() {
	room := c.stalled || c.starved
	if c.socket == nil || c.watched && c.watchedRoom == room {
		return
	}
	if err := c.socket.watch(c, room); err != nil {
		c.iface.inbox.post(func() { c.fail(err) }) // this may be no place for an up-call
	}
	c.watched, c.watchedRoom = true, room
}

// rewatch follows a change in the need for room, unless the owner looks for itself.
func (c *conn) rewatch() {
	if c.watched {
		c.watch()
	}
}

func (c *conn) unwatch() {
	if c.watched {
		c.watched = false
		c.socket.unwatch()
	}
}

func (c *conn) fail(cause error) {
	if c.err != nil {
		return
	}
	err := fmt.Errorf("tcp: %w", cause)
	_ = c.stop(err) // the cause matters more
	c.remote.Fail(err)
}

// stop gives up the socket and all buffers.
func (c *conn) stop(reason error) (err error) {
	c.err = reason
	if c.cancelDial != nil {
		c.cancelDial()
	}
	c.iface.focus.drop(c)
	if c.socket != nil {
		c.unwatch()
		err = c.socket.close()
		c.socket = nil
	}
	c.dropInput()
	c.dropOutput(reason)
	return err
}

func (c *conn) close() error {
	c.pending.Purge(nil)
	if c.socket != nil && !c.lent() {
		c.flush()
	}
	return c.stop(net.ErrClosed)
}
