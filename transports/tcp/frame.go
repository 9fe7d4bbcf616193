package tcp

import (
	"encoding/binary"
	"fmt"

	"github.com/weft/weft/am"
	"github.com/weft/weft/uct"
)

// A frame is, in little-endian order: the payload's size (4 bytes), the handler
// id (2), the kind (2), the message's header (8), and the payload.
const (
	frameHead   = 16
	kindMessage = 0
)

type frame struct {
	size   int
	id     am.ID
	header uint64
}

func (f frame) appendTo(b []byte) []byte {
	b = binary.LittleEndian.AppendUint64(b, uint64(f.size)|uint64(f.id)<<32|kindMessage<<48)
	return binary.LittleEndian.AppendUint64(b, f.header)
}

// parseFrame reads the first frameHead bytes of b.
func parseFrame(b []byte) (frame, error) {
	word := binary.LittleEndian.Uint64(b)
	if kind := word >> 48; kind != kindMessage {
		return frame{}, fmt.Errorf("frame of unknown kind %d: %w", kind, uct.ErrProtocol)
	}
	if size := uint32(word); size > maxFrame {
		return frame{}, fmt.Errorf("frame claims %d bytes, and the most is %d: %w", size, maxFrame, uct.ErrProtocol)
	}
	return frame{size: int(uint32(word)), id: am.ID(word >> 32), header: binary.LittleEndian.Uint64(b[8:])}, nil
}
