// Package wire is the format of the active messages that two workers exchange.
// Numbers are little-endian. A decoder reads each byte once, because its input may
// lie in memory that the peer can still change.
package wire

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/weft/weft/am"
)

// The handshake. The dialer sends Hello and gets Welcome; it sends any Skips and
// Confirm, and gets Ready. The listener may answer either step with Reject.
const (
	IDHello   am.ID = 1 // header: Magic; data: a Greeting
	IDWelcome am.ID = 2 // header: Magic; data: a Greeting
	IDSkip    am.ID = 3 // data: a Skip
	IDConfirm am.ID = 4 // data: the dialer's proof
	IDReady   am.ID = 5
	IDReject  am.ID = 6 // header: a Refusal; data: text
)

// Envelopes. Each is one tagged message, has its tag as header, and takes credit.
const (
	IDEager  am.ID = 16 // data: the payload
	IDStream am.ID = 17 // data: a Transfer, whose pieces follow at once
	IDOffer  am.ID = 18 // data: a Transfer, whose pieces follow a Pull
)

// Transfers. The header is the transfer's number, but for a piece.
const (
	IDPiece am.ID = 19 // header: PieceHeader; data: the next bytes
	IDPull  am.ID = 20 // the receiver has matched an offer
	IDStop  am.ID = 21 // the receiver wants no more pieces; the send succeeds
	IDAbort am.ID = 22 // the sender has given up
)

// Upkeep. None has data.
const (
	IDCredit   am.ID = 24 // header: bytes of credit given back
	IDFlush    am.ID = 25 // header: a rising number
	IDFlushAck am.ID = 26 // header: the last IDFlush's
	IDPing     am.ID = 27
	IDClose    am.ID = 28 // header: envelopes received, less unfinished transfers
	IDCloseAck am.ID = 29
)

// Transfer announces a message that travels in pieces.
type Transfer struct {
	Number uint32 // chosen by the sender, and unique among its unfinished transfers
	Size   int
}

// TransferSize is the length of an encoded Transfer.
const TransferSize = 12

// Put encodes t into b.
func (t Transfer) Put(b *[TransferSize]byte) {
	binary.LittleEndian.PutUint32(b[:], t.Number)
	binary.LittleEndian.PutUint64(b[4:], uint64(t.Size))
}

// ParseTransfer decodes a Transfer.
func ParseTransfer(b []byte) (Transfer, error) {
	if len(b) != TransferSize {
		return Transfer{}, fmt.Errorf("envelope of %d bytes, want %d", len(b), TransferSize)
	}
	size := binary.LittleEndian.Uint64(b[4:])
	if size == 0 || size > min(math.MaxInt, 1<<56) {
		return Transfer{}, fmt.Errorf("envelope claims a message of %d bytes", size)
	}
	return Transfer{Number: binary.LittleEndian.Uint32(b), Size: int(size)}, nil
}

// PieceHeader holds a transfer's number and the low half of a piece's offset.
func PieceHeader(number uint32, offset int) uint64 {
	return uint64(number) | uint64(offset)<<32
}
