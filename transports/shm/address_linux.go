package shm

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/internal/host"
	"github.com/weft/weft/internal/version"
	"github.com/weft/weft/uct"
)

// versions covers the hello, the packets on the socket, and the segment.
var versions = version.Range{Oldest: 1, Newest: 1}

// address names a door. Later versions may append to it.
type address struct {
	host   host.ID
	socket [16]byte // visible to all on the host
	secret [16]byte
}

const addressSize = 48

func newAddress() address {
	a := address{host: host.Local()}
	rand.Read(a.socket[:])
	rand.Read(a.secret[:])
	return a
}

func (a address) bytes() []byte { return slices.Concat(a.host[:], a.socket[:], a.secret[:]) }

func parseAddress(b []byte) (address, error) {
	if len(b) < addressSize {
		return address{}, fmt.Errorf("shm: address of %d bytes, want %d", len(b), addressSize)
	}
	return address{host: host.ID(b), socket: [16]byte(b[16:]), secret: [16]byte(b[32:])}, nil
}

const socketPrefix = "weft-"

func (a address) socketName() string { return socketPrefix + hex.EncodeToString(a.socket[:]) }

// A hello is the dialer's first packet, and carries the segment's descriptor:
// the magic, the versions that the segment suits, and the door's secret.
const (
	magic     = "weft-shm"
	helloSize = len(magic) + 2 + 16

	// maxRefusal bounds the text with which a door answers a bad hello.
	maxRefusal = 200
)

func (a address) hello() []byte {
	return slices.Concat([]byte(magic), []byte{versions.Oldest, versions.Newest}, a.secret[:])
}

func (a address) checkHello(b []byte) error {
	if len(b) < helloSize || string(b[:len(magic)]) != magic {
		return fmt.Errorf("the first packet is no weft hello: %w", uct.ErrProtocol)
	}
	b = b[len(magic):]
	if subtle.ConstantTimeCompare(b[2:18], a.secret[:]) == 0 {
		return errors.New("wrong secret")
	}
	_, err := versions.Agree(version.Range{Oldest: b[0], Newest: b[1]})
	return err
}
