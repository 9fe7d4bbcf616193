package perf

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/weft/weft/ucp"
)

// One run is this exchange:
//
//	client → server   Order, and for PutPingPong the key of the memory that the client lends
//	client ← server   ready: a control message with the key of any memory lent
//	client ⇄ server   data, until the client sends empty data messages
//	client ← server   Usage
//
// The end is marked by size, not by a tag of its own, so that the receives
// being measured need no wildcard.
const (
	tagControl ucp.Tag = iota + 1
	tagData
	tagInvitation // to a byte stream
)

// maxKey is room for the key of a region.
const maxKey = 4 << 10

func recvKey(ctx context.Context, ep *ucp.Endpoint) ([]byte, error) {
	key := make([]byte, maxKey)
	info, err := ep.Recv(ctx, ucp.Match{Tag: tagControl}, key)
	return key[:info.N], err
}

// control is a message with a fixed binary layout.
type control interface{ Order | Usage }

func sendControl[T control](ctx context.Context, ep *ucp.Endpoint, msg T) error {
	b, err := binary.Append(nil, binary.LittleEndian, msg)
	if err != nil {
		return err
	}
	return ep.Send(ctx, tagControl, b)
}

func recvControl[T control](ctx context.Context, ep *ucp.Endpoint) (T, error) {
	var msg T
	b := make([]byte, binary.Size(msg))
	info, err := ep.Recv(ctx, ucp.Match{Tag: tagControl}, b)
	if err != nil {
		return msg, err
	}
	if _, err := binary.Decode(b[:info.N], binary.LittleEndian, &msg); err != nil {
		return msg, fmt.Errorf("decode %T: %w", msg, err)
	}
	return msg, nil
}
