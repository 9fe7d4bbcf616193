package shm

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/cure"
	"github.com/weft/weft/uct"
)

const (
	// A connection that has sent no hello is dropped after helloTimeout, or when
	// maxVisitors newer ones wait.
	helloTimeout = 10 * time.Second
	maxVisitors  = 256
	// acceptPause is how long accepting rests after a shortage, as of descriptors.
	acceptPause = 100 * time.Millisecond
)

// door is an interface's listening side.
type door struct {
	iface     *iface
	address   address
	listeners []int      // the abstract one, then any in the directory
	visitors  []*visitor // oldest first
	resume    time.Time  // when a pause ends; zero if there is none
	timer     *time.Timer
}

// visitor is an accepted socket whose hello is yet to come.
type visitor struct {
	socket   int
	deadline time.Time
}

func (i *iface) address() ([]byte, error) {
	if i.closed {
		return nil, fmt.Errorf("shm: %w", net.ErrClosed)
	}
	if i.door == nil {
		d := &door{iface: i, address: newAddress(), timer: time.AfterFunc(time.Hour, i.params.Wake)}
		d.timer.Stop()
		if err := d.listen(); err != nil {
			return nil, errors.Join(fmt.Errorf("shm: %w", err), d.close())
		}
		i.door = d
	}
	return i.door.address.bytes(), nil
}

func (d *door) listen() error {
	fd, err := listenSocket("@" + d.address.socketName())
	if shortage(err) {
		return err
	} else if err != nil { // a sandbox forbids it
		return cure.With(fmt.Errorf("no Unix socket: %w: %w", err, errors.ErrUnsupported), "allow Unix sockets in the sandbox")
	}
	d.listeners, d.address.network = append(d.listeners, fd), networkOf(fd)
	if dir := d.iface.dir; dir.set() {
		switch fd, err = dir.listen(d.address.fileName()); {
		case err == nil:
			d.listeners = append(d.listeners, fd)
		case shortage(err) || !errors.As(err, &d.address.unfiled):
			return err
		default: // those who would have come that way learn why from the address
			d.iface.params.Logger.Warn("shm: peers in other network namespaces cannot connect", zap.Error(err))
		}
	}
	return d.watch()
}

func (d *door) watch() error {
	for _, fd := range d.listeners {
		if err := d.iface.sockets.Watch(fd, &watcher{ready: func() int { return d.accept(fd) }}, false); err != nil {
			return err
		}
	}
	return nil
}

func (d *door) accept(listener int) int {
	if d.iface.janitor.behind() {
		d.pause(errors.New("descriptors that a peer sent will not close"))
		return 0
	}
	socket, _, err := unix.Accept4(listener, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
	if err == unix.EAGAIN || err == unix.EINTR || err == unix.ECONNABORTED {
		return 0
	}
	if err != nil {
		d.pause(os.NewSyscallError("accept4", err))
		return 0
	}
	if len(d.visitors) == maxVisitors {
		d.turnAway(d.visitors[0], errors.New("too many connections wait with no hello"))
	}
	v := &visitor{socket: socket, deadline: time.Now().Add(helloTimeout)}
	d.visitors = append(d.visitors, v)
	if err := d.iface.sockets.Watch(socket, &watcher{ready: func() int { return d.greet(v) }}, false); err != nil {
		d.turnAway(v, err)
		return 1
	}
	return 1 + d.greet(v)
}

// pause stops watching the listeners, which would otherwise stay readable and
// keep the owner from sleeping.
func (d *door) pause(cause error) {
	d.iface.params.Logger.Warn("shm: cannot accept for now", zap.Error(cause))
	for _, fd := range d.listeners {
		d.iface.sockets.Forget(fd)
	}
	d.resume = time.Now().Add(acceptPause)
}

// greet reads v's hello, if it has come, and makes an endpoint of v.
func (d *door) greet(v *visitor) int {
	hello, fds, err := d.iface.inlet.read(v.socket)
	defer d.iface.janitor.close(fds...)
	if err == unix.EAGAIN || err == unix.EINTR {
		return 0
	}
	if err != nil {
		d.turnAway(v, os.NewSyscallError("recvmsg", err))
		return 1
	}
	var e *endpoint
	switch err = d.address.checkHello(hello); {
	case err != nil:
	case len(fds) != 1:
		err = fmt.Errorf("the hello came with %d descriptors, not one: %w", len(fds), uct.ErrProtocol)
	default:
		e, err = d.iface.takeSegment(v.socket, fds[0])
	}
	if err != nil {
		d.turnAway(v, err)
		return 1
	}
	d.remove(v)
	e.reportTo(d.iface.params.Accept(e.ops()))
	return 1
}

func (d *door) turnAway(v *visitor, reason error) {
	d.iface.params.Logger.Info("shm: connection refused", zap.Error(reason))
	text := reason.Error()
	_ = send(v.socket, append([]byte{packetRefusal}, text[:min(len(text), maxRefusal)]...), nil) // a courtesy
	d.remove(v)
	d.iface.sockets.Forget(v.socket)
	d.iface.janitor.close(v.socket)
}

func (d *door) remove(v *visitor) {
	d.visitors = slices.DeleteFunc(d.visitors, func(other *visitor) bool { return other == v })
}

// tidy does what is due by the clock, and asks to be woken for the rest.
func (d *door) tidy() {
	if len(d.visitors) == 0 && d.resume.IsZero() {
		return
	}
	now := time.Now()
	for len(d.visitors) > 0 && !now.Before(d.visitors[0].deadline) {
		d.turnAway(d.visitors[0], fmt.Errorf("no hello within %v", helloTimeout))
	}
	if !d.resume.IsZero() && !now.Before(d.resume) {
		d.resume = time.Time{}
		if err := d.watch(); err != nil {
			d.pause(err)
		}
	}
	if !d.resume.IsZero() {
		d.timer.Reset(d.resume.Sub(now))
	} else if len(d.visitors) > 0 {
		d.timer.Reset(d.visitors[0].deadline.Sub(now))
	}
}

func (d *door) close() error {
	d.timer.Stop()
	for len(d.visitors) > 0 {
		d.turnAway(d.visitors[0], net.ErrClosed)
	}
	for _, fd := range d.listeners {
		d.iface.sockets.Forget(fd)
		d.iface.janitor.close(fd)
	}
	if len(d.listeners) < 2 {
		return nil
	}
	return d.iface.dir.remove(d.address.fileName())
}
