package rdmo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/weft/weft/internal/spare"
	"github.com/weft/weft/ucp"
)

// Queue is an initiator's requests to one target.
//
// When a call returns, its buffers are the caller's again. An operation whose context or
// connection ends may still take effect, wholly. Only a scatter whose helper dies or loses its
// application midway is left in part. A record, or all of a scatter's pieces with 16
// bytes for each, may be almost as large as the serving worker's MaxAMSize.
type Queue struct {
	link  link
	posts atomic.Int64

	flushing turn
	reported atomic.Int64 // failures that Flush has returned
}

// Dial opens the queue that an invitation from [Target.Admit] names, in a scope of w. An earlier
// Queue from the same invitation is cut off by the time it returns. An invitation that has been removed gives
// [ucp.ErrRejected].
func Dial(ctx context.Context, w *ucp.Worker, invitation string) (*Queue, error) {
	q := &Queue{flushing: newTurn()}
	key, ticket, err := parseInvitation(invitation)
	if err == nil {
		err = q.link.dial(ctx, w, ticket, greeting(roleInitiator, key))
	}
	if err != nil {
		return nil, wrap("dial", err)
	}
	// The answer shows that the earlier Queue's last operation is over.
	if _, err := q.link.call(ctx, head{op: opFlush}, nil); err != nil {
		return nil, wrap("dial", errors.Join(err, q.link.scope.Close()))
	}
	return q, nil
}

// Append writes record at the log's tail, and then moves that. It returns where the tail was. If
// the record does not fit, it gives [ErrFull].
func (q *Queue) Append(ctx context.Context, log Log, record []byte, flags Flags) (offset int64, err error) {
	if err = flags.check(); err == nil {
		offset, err = q.link.call(ctx, head{op: opAppend, flags: flags, log: log, value: q.reported.Load()}, record)
	}
	return offset, wrap("append", err)
}

// PostAppend is an Append that does not wait for the target, and leaves its failure to Flush. It
// waits only while the target is far behind, or takes a large record.
func (q *Queue) PostAppend(ctx context.Context, log Log, record []byte, flags Flags) error {
	h, err := q.post(opAppend, flags), flags.check()
	if h.log = log; err == nil {
		err = q.link.send(ctx, &h, record)
	}
	return wrap("append", err)
}

func (q *Queue) post(op opcode, flags Flags) head {
	return head{op: op, flags: flags | posted, id: uint64(q.posts.Add(1) - 1), value: q.reported.Load()}
}

func (f Flags) check() error {
	if f&^allFlags != 0 {
		return fmt.Errorf("unknown flags %#x", uint8(f))
	}
	return nil
}

// Scatter writes pieces, in order. If one is out of bounds or names no region, it writes none. A
// reader may see some of them before the others.
func (q *Queue) Scatter(ctx context.Context, pieces []Piece, flags Flags) error {
	body, err := pack(pieces, flags)
	if err == nil {
		_, err = q.link.call(ctx, head{op: opScatter, flags: flags, value: q.reported.Load()}, *body)
		spare.GiveBack(body)
	}
	return wrap("scatter", err)
}

// PostScatter is to Scatter as PostAppend is to Append.
func (q *Queue) PostScatter(ctx context.Context, pieces []Piece, flags Flags) error {
	h := q.post(opScatter, flags)
	body, err := pack(pieces, flags)
	if err == nil {
		err = q.link.send(ctx, &h, *body)
		spare.GiveBack(body)
	}
	return wrap("scatter", err)
}

// pack returns a borrowed buffer.
func pack(pieces []Piece, flags Flags) (*[]byte, error) {
	if err := flags.check(); err != nil {
		return nil, err
	}
	var size int64
	for _, p := range pieces {
		if size += pieceHeadSize + int64(len(p.Data)); size > math.MaxInt32 {
			return nil, fmt.Errorf("%w: the pieces have over %d bytes", ucp.ErrTooLarge, math.MaxInt32)
		}
	}
	body := spare.Borrow(int(size))
	appendPieces((*body)[:0], pieces)
	return body, nil
}

// Flush returns when all that was posted before it has taken effect or failed. It reports each
// failure once, in a [*FlushError]. If ctx ends first, the next Flush reports them.
func (q *Queue) Flush(ctx context.Context) error {
	if err := q.flushing.take(ctx); err != nil {
		return wrap("flush", err)
	}
	defer q.flushing.give()
	r, err := q.link.ask(ctx, head{op: opFlush, value: q.reported.Load()}, nil)
	if err != nil || r.count <= 0 {
		return wrap("flush", cmp.Or(err, r.err))
	}
	q.reported.Add(r.count)
	return wrap("flush", &FlushError{Failed: r.count, First: r.value, Err: r.err})
}

// Wait is [Target.Wait] for a remote reader. The queue's other operations go on meanwhile. Up to
// 256 calls may wait at once.
func (q *Queue) Wait(ctx context.Context, log Log, seen int64) (tail int64, err error) {
	tail, err = q.link.wait(ctx, log, seen)
	return tail, wrap("wait", err)
}

// String names the connection, and leaves out the records that q holds.
func (q *Queue) String() string { return fmt.Sprint("rdmo queue on the ", q.link.endpoint) }

// Plan says which transport carries the queue. Its requests are active messages.
func (q *Queue) Plan() ucp.Plan { return q.link.endpoint.Plan() }

// Close ends the connection, and leaves the invitation good. Operations since the last Flush
// may be dropped, and then so are all after them. It may be called again.
func (q *Queue) Close() error { return wrap("close", q.link.scope.Close()) }
