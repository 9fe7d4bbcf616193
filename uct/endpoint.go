package uct

import (
	"net"

	"github.com/weft/weft/am"
)

// EndpointOps is one reliable path to a peer, the same at both ends. Messages of
// all layouts arrive in the order sent. Only AMShort and Close are required.
type EndpointOps struct {
	// AMShort delivers header and data to the peer's Receive, with id. data is
	// the caller's again on return.
	AMShort func(id am.ID, header uint64, data []byte) error

	// AMShortIov is AMShort for the concatenation of iov.
	AMShortIov func(id am.ID, header uint64, iov [][]byte) error

	// AMBcopy lends pack a buffer of MaxBcopy bytes, and sends as many as pack
	// returns. If the send is refused, pack is not called. pack must not call
	// the table.
	AMBcopy func(id am.ID, header uint64, pack func(dst []byte) int) error

	// AMZcopy sends the concatenation of iov without copying it. After
	// ErrInProgress it holds the bytes, but not iov itself, until done fires.
	AMZcopy func(id am.ID, header uint64, iov []Buffer, done *Completion) error

	// Reclaim gives back, before it returns, every buffer lent to the endpoint.
	// What is left of a zero-copy send is copied and its completion fires; a message
	// that is being placed moves to the transport's own memory. Nothing is lost.
	Reclaim func()

	// BeginBatch says that more follows: sends may be held, to share a system call
	// or a doorbell, until EndBatch. The two come together, and do not nest.
	BeginBatch, EndBatch func()

	// PendingAdd queues p after a refused send, to be retried from Progress when
	// there may be room. ErrBusy means that room came back and p was not queued.
	// While any is queued, sends from outside a Retry are refused, so that nothing
	// overtakes. It comes with PendingPurge.
	PendingAdd func(p *Pending) error

	// PendingPurge empties the queue without retrying, and passes each entry to
	// each, oldest first.
	PendingPurge func(each func(*Pending))

	// Query describes the connection. It is valid once a message has arrived.
	Query func() EndpointAttr

	// Close releases the endpoint at once: no up-call or retry follows, unfinished
	// completions fire with net.ErrClosed, and the peer's Fail is called. Messages
	// that have not arrived yet may be lost. It is needed even after Fail, and
	// may be called again.
	Close func() error
}

// Upcalls is where an endpoint's events go. Receive and Fail are required.
type Upcalls struct {
	// Receive takes one message. data is valid until it returns, and may lie in
	// memory that the peer can change: read each byte once. Returning false says
	// that the owner has what it waited for; the transport may then leave further
	// messages to the next progress call.
	Receive func(id am.ID, header uint64, data []byte) (more bool)

	// Place may be asked, ahead of Receive, where a message's size bytes should
	// land. It returns that many, or nil. The transport holds them until Receive,
	// Reclaim, Fail or Close, and only a transport with Reclaim may ask.
	Place func(id am.ID, header uint64, size int) []byte

	// Fail reports, once and after every message that arrived, that the peer has
	// closed, died or broken the protocol. Unfinished completions have fired with
	// err, and every later send returns it.
	Fail func(err error)
}

// Buffer is one piece of a zero-copy operation.
type Buffer struct {
	Data []byte
}

// EndpointAttr describes one connection. Fields that do not apply are zero.
type EndpointAttr struct {
	LocalAddr, RemoteAddr net.Addr
	Device                string // the local network device
}
