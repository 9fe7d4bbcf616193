package tcp

import (
	"net"
	"sync"
	"time"

	"github.com/weft/weft/internal/label"
)

const (
	pumpSize = 256 << 10 // of the buffer in each direction
	// pumpLinger is how long a closed pump tries to write what it had accepted.
	pumpLinger = 250 * time.Millisecond
)

// newPumpDriver returns the portable driver, whose sockets announce themselves
// through the inbox.
func newPumpDriver(i *iface) (driver, error) {
	var pumps sync.WaitGroup
	return driver{
		adopt: func(nc *net.TCPConn) (socket, error) { return newPump(nc, &i.inbox, &pumps), nil },
		poll:  func() int { return 0 },
		close: func() error { pumps.Wait(); return nil },
	}, nil
}

// pump is a socket made of a blocking net.Conn and a goroutine for each direction.
type pump struct {
	nc    net.Conn
	inbox *inbox
	serve func() // p.served, bound once

	mu       sync.Mutex
	changed  sync.Cond
	conn     *conn // nil until watched
	posted   bool  // serve is in the inbox
	closed   bool
	in       []byte // read and not yet taken
	readErr  error
	out      []byte // accepted and not yet given to nc
	starved  bool   // a write was cut short
	writeErr error
}

func newPump(nc net.Conn, inbox *inbox, running *sync.WaitGroup) *pump {
	p := &pump{nc: nc, inbox: inbox}
	p.changed.L, p.serve = &p.mu, p.served
	running.Go(p.readLoop)
	running.Go(p.writeLoop)
	return p
}

func (p *pump) readLoop() {
	label.TCP.Take()
	buf := make([]byte, 4<<10)
	for {
		n, err := p.nc.Read(buf)
		p.mu.Lock()
		p.in, p.readErr = buf[:n], err
		p.announce()
		for len(p.in) > 0 && !p.closed { // once closed, it reads on and discards
			p.changed.Wait()
		}
		p.mu.Unlock()
		if err != nil {
			return
		}
		if n == len(buf) && n < pumpSize {
			buf = make([]byte, 2*n)
		}
	}
}

func (p *pump) writeLoop() {
	label.TCP.Take()
	defer p.nc.Close()
	var buf []byte
	for {
		p.mu.Lock()
		for len(p.out) == 0 && !p.closed {
			p.changed.Wait()
		}
		buf, p.out = p.out, buf[:0]
		if p.starved {
			p.starved = false
			p.announce()
		}
		p.mu.Unlock()
		if len(buf) == 0 {
			return
		}
		if _, err := p.nc.Write(buf); err != nil {
			_ = p.nc.SetReadDeadline(time.Now().Add(pumpLinger)) // fails only once closed
			p.mu.Lock()
			p.writeErr, p.out = err, nil
			p.announce()
			p.mu.Unlock()
		}
	}
}

// announce has the owner serve the connection. It needs mu.
func (p *pump) announce() {
	if p.conn != nil && !p.posted && !p.closed {
		p.posted = true
		p.inbox.post(p.serve)
	}
}

func (p *pump) served() {
	p.mu.Lock()
	p.posted = false
	p.mu.Unlock()
	p.conn.service()
}

func (p *pump) read(a, b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.in) == 0 {
		return 0, p.readErr
	}
	n := copy(a, p.in)
	n += copy(b, p.in[n:])
	p.in = p.in[n:]
	if len(p.in) == 0 {
		p.changed.Broadcast()
	}
	if len(p.in) > 0 || p.readErr != nil {
		p.announce()
	}
	return n, nil
}

func (p *pump) write(iov [][]byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.writeErr != nil {
		return 0, p.writeErr
	}
	before := len(p.out)
	for _, b := range iov {
		n := min(len(b), pumpSize-len(p.out))
		p.out = append(p.out, b[:n]...)
		p.starved = p.starved || n < len(b)
	}
	p.changed.Broadcast()
	return len(p.out) - before, nil
}

func (p *pump) watch(c *conn, _ bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conn == nil {
		p.conn = c
		p.announce()
	}
	return nil
}

func (*pump) unwatch() {}

func (p *pump) close() error {
	err := p.nc.SetWriteDeadline(time.Now().Add(pumpLinger))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.changed.Broadcast()
	return err
}
