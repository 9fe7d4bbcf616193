package ucpnet

import (
	"fmt"
	"io"
	"net"
	"runtime"
	"time"
)

// Conn is a connection, on the fast path or on plain TCP. Its methods behave as those of a
// *net.TCPConn, and are safe from any goroutine.
type Conn struct {
	carrier carrier
	path    Path
}

// carrier is a stream or a plain connection.
type carrier interface {
	net.Conn
	io.ReaderFrom
	io.WriterTo
	CloseWrite() error
	next() ([]byte, error)
	reset() // closes one that nobody has used, so that its peer gets an error
}

// Plain is the Transport of a connection that does not use weft.
const Plain = "plain"

// Path says which way a connection took.
type Path struct {
	// Transport is Plain, or the one that carries small writes: "shm", "rc", "tcp" or "self".
	Transport string
	// Reason says why it is Plain.
	Reason error
}

func (p Path) String() string {
	if p.Reason == nil {
		return p.Transport
	}
	return fmt.Sprintf("%s (%v)", p.Transport, p.Reason)
}

// Path says which way c took. It never changes.
func (c *Conn) Path() Path { return c.path }

// Read gives io.EOF once the peer has called Close or CloseWrite. On the fast path, a peer that
// ends without either gives an error that matches syscall.ECONNRESET, after what had arrived.
func (c *Conn) Read(b []byte) (int, error) {
	defer runtime.KeepAlive(c)
	return c.carrier.Read(b)
}

// ReadFull is a Read that waits for all of b, as io.ReadFull does.
func (c *Conn) ReadFull(b []byte) (int, error) {
	defer runtime.KeepAlive(c)
	return io.ReadFull(c.carrier, b)
}

// Next is a Read that spares the copy to a buffer of the caller's. It returns the next bytes, at
// least one, where they have arrived. They are valid until the next call that reads.
func (c *Conn) Next() ([]byte, error) {
	defer runtime.KeepAlive(c)
	return c.carrier.next()
}

// WriteTo writes to w all that the peer sends, with no buffer between.
func (c *Conn) WriteTo(w io.Writer) (int64, error) {
	defer runtime.KeepAlive(c)
	return c.carrier.WriteTo(w)
}

// Write returns when b may be reused. If a deadline interrupts it, the peer gets exactly the
// bytes that it counts.
func (c *Conn) Write(b []byte) (int, error) {
	defer runtime.KeepAlive(c)
	return c.carrier.Write(b)
}

// ReadFrom sends all that r gives.
func (c *Conn) ReadFrom(r io.Reader) (int64, error) {
	defer runtime.KeepAlive(c)
	return c.carrier.ReadFrom(r)
}

// CloseWrite ends this side's writing. The peer reads io.EOF, and may go on writing.
func (c *Conn) CloseWrite() error {
	defer runtime.KeepAlive(c)
	return c.carrier.CloseWrite()
}

// Close ends the calls that are blocked. On the fast path it waits, for a second at most, until
// the peer's process has what was written, so that this one may exit.
func (c *Conn) Close() error {
	defer runtime.KeepAlive(c)
	return c.carrier.Close()
}

// LocalAddr is the peer's RemoteAddr. For a connection from Dial or Accept, both are *net.TCPAddr.
func (c *Conn) LocalAddr() net.Addr { return c.carrier.LocalAddr() }

// RemoteAddr is, at the dialing end, the address that was dialed.
func (c *Conn) RemoteAddr() net.Addr { return c.carrier.RemoteAddr() }

// SetDeadline is SetReadDeadline and SetWriteDeadline.
func (c *Conn) SetDeadline(t time.Time) error { return c.carrier.SetDeadline(t) }

// SetReadDeadline makes reads fail from t on, a blocked one too, and loses no data. The zero
// time means never.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.carrier.SetReadDeadline(t) }

// SetWriteDeadline makes writes fail from t on, a blocked one too. The zero time means never.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.carrier.SetWriteDeadline(t) }

// Threshold returns the size from which a write waits for the reader to take it straight from
// the writer's buffer. It starts as the transport's costs suggest, and is zero on plain TCP.
func (c *Conn) Threshold() int {
	if s, fast := c.carrier.(*stream); fast {
		return int(s.threshold.Load())
	}
	return 0
}

// SetThreshold sets [Conn.Threshold] to size, which must be positive.
// On plain TCP it has no effect.
func (c *Conn) SetThreshold(size int) error {
	if size < 1 {
		return fmt.Errorf("ucpnet: a threshold of %d bytes is not positive", size)
	}
	if s, fast := c.carrier.(*stream); fast {
		s.threshold.Store(int64(size))
	}
	return nil
}

// MaxStep returns the most that the reader takes at once of a write of [Conn.Threshold] bytes or
// more. It is zero on plain TCP.
func (c *Conn) MaxStep() int {
	if s, fast := c.carrier.(*stream); fast {
		return s.step
	}
	return 0
}
