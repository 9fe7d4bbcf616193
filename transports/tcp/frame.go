package tcp

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/soft"
	"github.com/weft/weft/uct"
)

// A frame is, in little-endian order: the payload's size (4 bytes), the handler
// id (2), the kind (2), the message's header (8), and the payload.
const (
	frameHead   = 16
	kindMessage = 0
	kindControl = 1 // id is a soft.Op, and the payload begins with that message's head
)

type frame struct {
	size   int
	id     am.ID
	header uint64
	kind   uint16
}

// preface returns how many bytes of the payload come before its data.
func (f frame) preface() int { return int(f.kind) * soft.HeadSize }

func (f frame) appendTo(b []byte) []byte {
	b = binary.LittleEndian.AppendUint64(b, uint64(f.size)|uint64(f.id)<<32|uint64(f.kind)<<48)
	return binary.LittleEndian.AppendUint64(b, f.header)
}

// parseFrame reads the first frameHead bytes of b.
func parseFrame(b []byte) (frame, error) {
	word := binary.LittleEndian.Uint64(b)
	f := frame{size: int(uint32(word)), id: am.ID(word >> 32), header: binary.LittleEndian.Uint64(b[8:]), kind: uint16(word >> 48)}
	switch {
	case f.kind > kindControl:
		return frame{}, fmt.Errorf("frame of unknown kind %d: %w", f.kind, uct.ErrProtocol)
	case uint32(word) > maxFrame:
		return frame{}, fmt.Errorf("frame claims %d bytes, and the most is %d: %w", uint32(word), maxFrame, uct.ErrProtocol)
	case f.kind == kindControl && (f.size < soft.HeadSize || f.id > math.MaxUint8):
		return frame{}, fmt.Errorf("control frame %d of %d bytes: %w", f.id, f.size, uct.ErrProtocol)
	}
	return f, nil
}
