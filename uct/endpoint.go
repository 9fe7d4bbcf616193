package uct

import (
	"crypto/tls"
	"net"

	"github.com/weft/weft/am"
	"github.com/weft/weft/atomics"
)

// FirstReservedID is the lowest of the ids that package emulate keeps for itself.
// A transport carries them like any other.
const FirstReservedID am.ID = 0xff00

// MaxPrivate is the most private data that Request, Accept and Reject take.
const MaxPrivate = 2 << 10

// EndpointOps is one reliable path to a peer, the same at both ends. Only AMShort
// and Close are required; package emulate supplies the rest.
//
// The three layouts recur. Short: the caller's bytes move during the call. Bcopy:
// the transport lends a buffer to a callback, which must not call the table, and
// which is not called if the operation is refused. Zcopy: after ErrInProgress the
// transport holds the bytes of iov, but not iov itself, until done fires.
type EndpointOps struct {
	// These send an active message. Messages reach the peer's Receive in the order
	// sent, whatever their layout. pack gets a buffer of the Bcopy limit, and returns
	// how much of it to send.
	AMShort    func(id am.ID, header uint64, data []byte) error
	AMShortIov func(id am.ID, header uint64, iov [][]byte) error
	AMBcopy    func(id am.ID, header uint64, pack func(dst []byte) int) error
	AMZcopy    func(id am.ID, header uint64, iov []Buffer, done *Completion) error

	// ZcopyPays is for a transport on which AMZcopy beats copying only at times. It reports
	// whether it would now, for one buffer of that size.
	ZcopyPays func(size int) bool

	// Pull returns the next message, in place of an up-call of Receive, if it is there and has
	// that id. It lets an owner that spins for one peer skip the way down and back up. data is
	// as in Receive, and valid until the next Pull, progress or Close. busy asks for a progress
	// entry instead: it is set if ProgressActive may have other work, for this endpoint or
	// another. A wrapper that must see every message clears this entry.
	Pull func(id am.ID) (header uint64, data []byte, got, busy bool)

	// Keep, called from Receive with its data, returns a buffer with the same
	// contents that stays valid until the owner releases it.
	Keep func(data []byte) *am.Buffer

	// Remote memory. These operations are not ordered with each other or with
	// messages, except by Fence, and the target's owner sees no event. A bad key,
	// range, right or alignment gives ErrAccess and leaves the target unchanged and
	// the endpoint usable. It comes from the call, else through done, or without a
	// done from the next Flush. A put of more than one word may store a byte twice.
	// Only if an access races the closing of its region, and leaves the fate of others
	// in doubt, may the endpoint fail.
	//
	// Attach fills in remote, by the time done fires, for the region that key opens.
	// A transport that cannot reach that region itself gives errors.ErrUnsupported.
	// Otherwise it sets remote.Private, and gets the operations on remote.
	Attach func(key Key, remote *Remote, done *Completion) error
	// Detach releases what Attach made. Close does so too.
	Detach func(remote *Remote)
	// Mapped returns the memory of an attached region, or nil. Until Detach, the caller may load,
	// store and apply atomics there itself, in place of the entries below. A wrapper that must
	// see every access clears this entry.
	Mapped func(remote *Remote) *Mapping

	PutShort func(data []byte, to Target) error
	PutBcopy func(pack func(dst []byte) int, to Target) error
	// PutZcopy is done when the bytes are visible at the target.
	PutZcopy func(iov []Buffer, to Target, done *Completion) error

	// GetShort holds dst after ErrInProgress, until done fires.
	GetShort func(dst []byte, from Target, done *Completion) error
	// GetBcopy passes size bytes to unpack before it is done, unless it fails.
	GetBcopy func(unpack func(data []byte), size int, from Target, done *Completion) error
	GetZcopy func(iov []Buffer, from Target, done *Completion) error

	// AtomicPost applies an instruction, and AtomicFetch also stores the word's
	// previous value in old before it is done. For an instruction that it lacks, a
	// transport returns errors.ErrUnsupported, bare.
	AtomicPost  func(in atomics.Instruction, at Target) error
	AtomicFetch func(in atomics.Instruction, at Target, old *uint64, done *Completion) error

	// Tagged messages. They match, in the order sent, the oldest of the receives
	// that are posted at the peer's interface, or else go to the peer's Unexpected.
	// All come together, and with the interface's TagRecv.
	TagShort func(tag uint64, data []byte) error
	TagBcopy func(tag, immediate uint64, pack func(dst []byte) int) error
	TagZcopy func(tag, immediate uint64, iov []Buffer, done *Completion) error
	// TagRendezvous announces a message of any size, whose data moves once it has a
	// receive. done must not be nil.
	TagRendezvous func(tag uint64, header []byte, iov []Buffer, done *Completion) error
	// TagRendezvousCancel fires done, before it returns, with ErrCanceled for each
	// unfinished rendezvous that reports to it. Their receives fail likewise.
	TagRendezvousCancel func(done *Completion)
	// TagRequest sends a header alone.
	TagRequest func(tag uint64, header []byte) error
	// TagFetch gives an unexpected rendezvous the receive r, whose Tag and Ignore do
	// not count. It is never refused.
	TagFetch func(offer TagInfo, r *TagRecv) error

	// Order and completion.

	// Flush is done when every message before it has been delivered, and every
	// remote memory operation before it is finished and visible. With a nil done,
	// call it until it stops returning ErrInProgress.
	Flush func(done *Completion) error
	// Fence makes the remote memory operations before it take effect before any
	// operation or message after it. It does not wait.
	Fence func() error
	// Abort is a Flush that cancels: every unfinished completion fires with an error
	// before it returns. No up-call follows, and the endpoint is fit only to Close.
	Abort func()
	// Reclaim takes back the buffers of the operations that report to done, which
	// fires for each of them before Reclaim returns. What is left of a message is
	// copied and still sent. Any other operation gives ErrCanceled, and may take
	// effect in part.
	Reclaim func(done *Completion)
	// Unplace takes back the buffer that Place gave. The message moves to the
	// transport's own memory, and still arrives.
	Unplace func()

	// Flow.

	// BeginBatch says that more follows: operations may be held, to share a system
	// call or a doorbell, until EndBatch. The two come together, and do not nest.
	BeginBatch, EndBatch func()
	// Room estimates how many empty messages would be taken now. It is zero right
	// after one was refused.
	Room func() int
	// PendingAdd queues p after a refusal, to be retried from Progress when there
	// may be room. ErrBusy means that room came back and p was not queued. While any
	// is queued, operations from outside a Retry are refused, so that nothing
	// overtakes. No endpoint's queue starves. It comes with PendingPurge.
	PendingAdd func(p *Pending) error
	// PendingPurge empties the queue without retrying, and passes each entry to
	// each, oldest first.
	PendingPurge func(each func(*Pending))

	// Connections.

	// Address and ConnectTo join two endpoints from NewEndpoint: each side passes
	// the other's address to ConnectTo. Until they are joined, sends are refused.
	// Other endpoints may lack both.
	Address   func() ([]byte, error)
	ConnectTo func(addr []byte) error

	// Request asks the peer for admission, once, before anything else is sent. The
	// peer's Requested is called, and it answers then or later with Accept or Reject;
	// until then both sides' sends are refused. After Accept, the asker's Accepted
	// is called, and it may Notify. After Reject, its Fail is called with a
	// *RejectedError, and then the peer's. These four are never refused, and come
	// together with Disconnect.
	Request func(private []byte) error
	Accept  func(private []byte) error
	Reject  func(private []byte) error
	Notify  func() error
	// Disconnect says that this side starts no more: later operations give
	// ErrDisconnected, except Flush, Check, TagFetch and messages with reserved ids.
	// The peer's Disconnected is called after all earlier messages. To Close with
	// nothing lost, call it, be told, let the completions fire, and then Flush, which
	// fails only if the peer has closed first.
	Disconnect func() error

	// Check returns the error with which the endpoint has failed. If there is none,
	// it makes sure that a dead peer is noticed.
	Check func() error
	// Query describes the connection. It is valid once a message has arrived.
	Query func() EndpointAttr

	// Close releases the endpoint at once: no up-call or retry follows, unfinished
	// completions fire with net.ErrClosed, and the peer's Fail is called. What has
	// not been flushed may be lost. It is needed even after Fail, and may be called
	// again.
	Close func() error

	// Emulated names the entries that package emulate has supplied.
	Emulated []string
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
	// Unplace, Fail or Close, and only a transport with Unplace may ask.
	Place func(id am.ID, header uint64, size int) []byte

	// Unexpected takes a tagged message that no receive matched, with its data if it
	// is eager. Without it, such messages are dropped.
	Unexpected func(info TagInfo, data []byte)

	// Requested, Accepted, Notified and Disconnected follow the peer's calls of the
	// like names. private is valid until they return. Without Requested, a request
	// is accepted.
	Requested, Accepted    func(private []byte)
	Notified, Disconnected func()

	// Fail reports, once and after every message that arrived, that the peer has
	// closed, died or broken the protocol. Unfinished completions have fired with
	// an error, and every later operation returns err.
	Fail func(err error)

	// Admitted reports whether the peer may ask for remote memory yet. A request that comes
	// earlier breaks the protocol. Without it, a key is enough. A transport may also ask before
	// it spends a large buffer on the peer.
	Admitted func() bool

	// Cookie is the owner's name for the endpoint. See TagInfo.
	Cookie uint64

	// ClientTLS, unless it is nil, secures the connection that Connect or Dial makes on a
	// transport with [IfaceAttr.TLS]. If the peer refuses it, Fail gets a *RejectedError.
	ClientTLS *tls.Config
}

// Admit is for a transport to call before it serves a request for remote memory. An error
// is to fail the endpoint.
func (up *Upcalls) Admit() error {
	if up.Admitted != nil && !up.Admitted() {
		return errNotAdmitted
	}
	return nil
}

// Buffer is one piece of a zero-copy operation.
type Buffer struct {
	Data []byte
}

// EndpointAttr describes one connection. Fields that do not apply are zero.
type EndpointAttr struct {
	LocalAddr, RemoteAddr net.Addr
	Device                string // the local network device
	// Bandwidth replaces that of the interface's Cost, for this connection.
	Bandwidth float64
	TLS       *tls.ConnectionState
}
