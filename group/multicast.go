package group

import (
	"context"
	"fmt"
	"io"

	"github.com/weft/weft/group/internal/schedule"
	"github.com/weft/weft/ucp"
)

// Schedule is the order in which members pass a multicast's blocks on.
type Schedule uint8

// The schedules, each with the time that k blocks take to reach n members, in units of the time
// to send one block.
const (
	Auto             Schedule = 0                             // by size: the tree, the pipeline, and then the chain
	Sequential                = Schedule(schedule.Sequential) // k(n−1): the root sends to each in turn
	BinomialTree              = Schedule(schedule.Tree)       // k⌈log₂n⌉
	Chain                     = Schedule(schedule.Chain)      // k+n−2
	BinomialPipeline          = Schedule(schedule.Pipeline)   // k+⌈log₂n⌉−1
)

var scheduleNames = []string{"auto", "sequential", "tree", "chain", "pipeline"}

func (s Schedule) String() string {
	if int(s) >= len(scheduleNames) {
		return fmt.Sprintf("schedule %d", uint8(s))
	}
	return scheduleNames[s]
}

// MulticastOptions adds to a multicast. Only its root gives them.
type MulticastOptions struct {
	Schedule Schedule
	// Confirm makes the call wait until every member has placed the whole message.
	Confirm bool
}

// Multicast sends b to all other members, each of which must [Group.Probe] for it and place it.
// A root's messages arrive in order, and those of different roots are independent. It returns when b
// may be reused, and may wait for receivers.
func (g *Group) Multicast(ctx context.Context, b []byte, o MulticastOptions) error {
	return g.multicast(ctx, body{memory: b}, int64(len(b)), o)
}

// MulticastFrom is Multicast of the next size bytes of r, of which it holds only a few blocks at a
// time. If r fails or ends early, so does the group. Nothing interrupts a call of r.Read.
func (g *Group) MulticastFrom(ctx context.Context, r io.Reader, size int64, o MulticastOptions) error {
	if r == nil {
		return misuse("multicast", "the reader is nil")
	}
	return g.multicast(ctx, body{source: r}, size, o)
}

func (g *Group) multicast(ctx context.Context, b body, size int64, o MulticastOptions) error {
	if size < 0 {
		return misuse("multicast", fmt.Sprintf("the size is %d", size))
	}
	if size > maxMessage {
		return wrap("multicast", fmt.Errorf("%w: the size is %d", ucp.ErrTooLarge, size))
	}
	if o.Schedule > BinomialPipeline {
		return misuse("multicast", fmt.Sprintf("there is no %v", o.Schedule))
	}
	s := g.stream(g.rank)
	if err := g.enter(ctx, s.turn); err != nil {
		return wrap("multicast", err)
	}
	defer g.leave(s.turn)
	s.head = newHead(size, g.Size(), o)
	s.opening = s.head.append(s.opening[:0])
	if s.head.inline() {
		s.opening = s.opening[:headSize+size]
		if copy(s.opening[headSize:], b.memory); b.source != nil {
			if err := b.read(s.opening[headSize:]); err != nil {
				return wrap("multicast", g.giveUp(err))
			}
		}
	}
	err := s.announce(ctx)
	if err == nil {
		err = s.finish(ctx, b)
	}
	return wrap("multicast", err)
}

// Message is a multicast that has begun to arrive. Place it once, with Recv or CopyTo, and soon:
// other members get its blocks through this one.
type Message struct {
	stream *stream
	serial uint64
	size   int64
}

// Probe waits for root's next multicast, and claims it for the caller to place. The one
// before must have been placed.
func (g *Group) Probe(ctx context.Context, root int) (Message, error) {
	if err := checkRank(root, g.Size()); err != nil {
		return Message{}, wrap("probe", err)
	}
	if root == g.rank {
		return Message{}, misuse("probe", "a root does not receive its own multicasts")
	}
	s := g.stream(root)
	if err := g.enter(ctx, s.turn); err != nil {
		return Message{}, wrap("probe", err)
	}
	defer g.leave(s.turn)
	if s.unplaced {
		return Message{}, misuse("probe", fmt.Sprintf("the last message from rank %d has not been placed", root))
	}
	if err := s.listen(ctx); err != nil {
		return Message{}, wrap("probe", err)
	}
	s.unplaced = true
	return Message{s, s.serial, s.head.size}, nil
}

// Size is the message's length.
func (m Message) Size() int64 { return m.size }

// Recv places the message at the start of b, which must not change meanwhile. If b is too short, the
// error matches [ucp.ErrTruncated], b is untouched, and the message can still be placed.
func (m Message) Recv(ctx context.Context, b []byte) error {
	if int64(len(b)) < m.size {
		return wrap("receive", fmt.Errorf("%w: it has %d bytes, and the buffer %d", ucp.ErrTruncated, m.size, len(b)))
	}
	return m.place(ctx, body{memory: b[:m.size]})
}

// CopyTo writes the message to w, in order, and holds only a few blocks of it at a time. If w fails,
// so does the group. Nothing interrupts a call of w.Write.
func (m Message) CopyTo(ctx context.Context, w io.Writer) error {
	if w == nil {
		return misuse("receive", "the writer is nil")
	}
	return m.place(ctx, body{sink: w})
}

func (m Message) place(ctx context.Context, b body) error {
	s := m.stream
	if s == nil {
		return misuse("receive", "the message is not from Probe")
	}
	// This comes before the turn, which a later Probe may hold for ever.
	if !s.placed.CompareAndSwap(m.serial-1, m.serial) {
		return misuse("receive", "the message has been placed already")
	}
	g := s.group
	if err := g.enter(ctx, s.turn); err != nil {
		return wrap("receive", err)
	}
	defer g.leave(s.turn)
	s.unplaced = false
	if s.head.inline() {
		if copy(b.memory, s.opening[headSize:]); b.sink != nil {
			if err := b.write(s.opening[headSize:]); err != nil {
				return wrap("receive", g.giveUp(err))
			}
		}
	}
	return wrap("receive", s.finish(ctx, b))
}
