package uct

// MaxTagHeader is the most that the header of a rendezvous or a request holds.
const MaxTagHeader = 128

// TagKind says how a tagged message was sent.
type TagKind uint8

// The kinds.
const (
	TagEager      TagKind = iota // with its data
	TagRendezvous                // the data moves once a receive is found
	TagRequest                   // a header alone, for the caller's own protocol
)

// TagInfo describes a tagged message.
type TagInfo struct {
	From      uint64 // the Cookie of its endpoint
	Kind      TagKind
	Tag       uint64
	Immediate uint64 // of an eager message
	Size      int    // of the data as sent
	N         int    // bytes placed in a receive's buffer
	Header    []byte // of a rendezvous or a request; valid during the call that gives it
	Offer     uint64 // names an unexpected rendezvous to TagFetch
}

// TagRecv is a receive. It and its buffer are the interface's from when it is
// posted until Done is called.
type TagRecv struct {
	// It matches tags equal to Tag in every bit that is not set in Ignore.
	Tag, Ignore uint64
	Buf         []byte

	// Done is called exactly once. A message longer than Buf fills it and gives
	// ErrTruncated; its sender succeeds.
	Done func(TagInfo, error)

	// Private belongs to the interface.
	Private any
}
