package tcp

import "net"

// socket is a connection whose calls never block.
type socket interface {
	// read fills a, then b. It returns 0 and no error if nothing waits, and io.EOF
	// at the end.
	read(a, b []byte) (int, error)
	// write takes as much of iov as there is room for. After an error, read comes
	// to an end too.
	write(iov [][]byte) (int, error)
	// watch has the driver serve c when there is input or, if room is set, room.
	watch(c *conn, room bool) error
	// unwatch says that the owner will look for itself.
	unwatch()
	// close ends the connection, and lets what was written go out if it can.
	close() error
}

// driver makes sockets and finds the ones that are ready.
type driver struct {
	// adopt turns nc into a socket, and closes nc if it cannot. It runs on a
	// handshake's goroutine.
	adopt func(nc *net.TCPConn) (socket, error)
	// poll serves the ready connections, and returns the number of events.
	poll    func() int
	eventFD func() int // nil if the driver wakes the owner itself
	close   func() error
}
