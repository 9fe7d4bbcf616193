package group

import (
	"math/bits"

	"github.com/weft/weft/group/internal/schedule"
)

const (
	headSize = 16
	// maxInline is the most that travels with its head. By default, ucp does not hold such a send for its receive.
	maxInline  = 4<<10 - headSize
	maxMessage = 1 << 56

	// A root chooses blocks between the first two, as powers of two. A receiver takes any between the last.
	smallBlock, largeBlock = 16, 20
	leastBlock, mostBlock  = 12, 24
	// It takes so many blocks to make a step of filling up cheap. The pipeline's steps are slower than they
	// look, since a member's sends to its several neighbours overlap.
	leastBlocksPerHop, pipelineBlocksPerStep = 32, 256
)

// head describes a multicast. It goes down the binomial tree ahead of the blocks, whatever their schedule.
type head struct {
	size       int64
	kind       schedule.Kind
	blockShift uint8
	confirm    bool
}

func newHead(size int64, members int, o MulticastOptions) head {
	h := head{size, schedule.Kind(o.Schedule), largeBlock, o.Confirm}
	switch {
	case o.Schedule != Auto:
	case size <= 1<<smallBlock:
		h.kind = schedule.Tree
	case size>>smallBlock >= int64(members-2)*leastBlocksPerHop:
		// Its further steps no longer count, and no two transfers share a link.
		h.kind = schedule.Chain
	default:
		h.kind = schedule.Pipeline
	}
	if fill := (schedule.Plan{Kind: h.kind, Members: members, Blocks: 1}).Steps() - 1; fill > 0 && h.kind >= schedule.Chain {
		perStep := int64(pipelineBlocksPerStep)
		if h.kind == schedule.Chain {
			perStep = 2 * leastBlocksPerHop
		}
		h.blockShift = uint8(min(max(bits.Len64(uint64(size/fill/perStep))-1, smallBlock), largeBlock))
	}
	return h
}

func (h head) inline() bool { return h.size == 0 || h.kind == schedule.Tree && h.size <= maxInline }

func (h head) blocks() int64 { return (h.size + 1<<h.blockShift - 1) >> h.blockShift }

func (h head) append(b []byte) []byte {
	var flags byte
	if h.confirm {
		flags = 1
	}
	return append(order.AppendUint64(b, uint64(h.size)), byte(h.kind), h.blockShift, flags, 0, 0, 0, 0, 0)
}

// parseHead takes a head with its inline bytes.
func parseHead(b []byte) (head, error) {
	if len(b) < headSize {
		return head{}, errMalformed
	}
	h, inline := head{int64(order.Uint64(b)), schedule.Kind(b[8]), b[9], b[10]&1 != 0}, int64(0)
	if h.inline() {
		inline = h.size
	}
	if h.size < 0 || h.size > maxMessage || h.kind < schedule.Sequential || h.kind > schedule.Pipeline ||
		h.blockShift < leastBlock || h.blockShift > mostBlock || int64(len(b)) != headSize+inline {
		return head{}, errMalformed
	}
	return h, nil
}
