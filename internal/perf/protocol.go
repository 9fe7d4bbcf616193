package perf

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/weft/weft/ucp"
)

// One run is this exchange:
//
//	client → server   order
//	client ← server   an empty control message: ready
//	client ⇄ server   data, until the client sends empty data messages
//	client ← server   Usage
//
// The end is marked by size, not by a tag of its own, so that the receives
// being measured need no wildcard.
const (
	tagControl ucp.Tag = iota + 1
	tagData
)

// order asks the server for one run.
type order struct {
	Pattern Pattern
	Size    int64
}

func (o order) check() error {
	if o.Pattern != PingPong && o.Pattern != Stream {
		return fmt.Errorf("unknown traffic pattern %d", o.Pattern)
	}
	if o.Size < 1 || o.Size > MaxSize {
		return fmt.Errorf("message size %d is not between 1 B and %s", o.Size, FormatSize(MaxSize))
	}
	return nil
}

// control is a message with a fixed binary layout.
type control interface{ order | Usage }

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
