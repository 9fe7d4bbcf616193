package group

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/ucp"
)

// MaxValue is the most that a member gives to an Exchange.
const MaxValue = 64 << 10

var errMismatch = errors.New("has called Barrier where another has called Exchange, or the reverse")

// Barrier returns once every member has called it. All must make their calls of Barrier and Exchange
// in the same order. Multicasts are independent of those.
func (g *Group) Barrier(ctx context.Context) error {
	return wrap("barrier", g.disseminate(ctx, nil, func(e *ucp.Endpoint, tag ucp.Tag, _ int) error {
		_, err := e.Recv(ctx, ucp.Match{Tag: tag}, nil)
		if errors.Is(err, ucp.ErrTruncated) {
			return errMismatch
		}
		return err
	}))
}

// Exchange gives value to every member, and returns all their values by rank. They may differ in
// length, up to MaxValue; a longer one gives [ucp.ErrTooLarge]. It is a barrier too.
func (g *Group) Exchange(ctx context.Context, value []byte) ([][]byte, error) {
	if len(value) > MaxValue {
		return nil, wrap("exchange", fmt.Errorf("%w: the value has %d bytes, and the limit is %d", ucp.ErrTooLarge, len(value), MaxValue))
	}
	values := [][]byte{append([]byte{}, value...)} // from this rank up, and round
	err := g.disseminate(ctx, func(count int) []byte { return valuesBytes(values[:count]) },
		func(e *ucp.Endpoint, tag ucp.Tag, count int) error {
			b, err := receiveWhole(ctx, e, tag, count*(4+MaxValue))
			if err == nil {
				values, err = parseValues(values, b, count)
			}
			return err
		})
	if err != nil {
		return nil, wrap("exchange", err)
	}
	first := g.Size() - g.rank
	return slices.Concat(values[first:], values[:first]), nil
}

// disseminate runs a barrier or an exchange. In round r a member sends to the one 2^r ranks below it, and
// so hears of everyone within ⌈log₂ size⌉ rounds. A message speaks for count members; if say is nil, it is empty.
func (g *Group) disseminate(ctx context.Context, say func(count int) []byte, hear func(e *ucp.Endpoint, tag ucp.Tag, count int) error) error {
	if err := g.enter(ctx, g.rounds); err != nil {
		return err
	}
	defer g.leave(g.rounds)
	for n, tag, stride := g.Size(), tagRound, 1; stride < n; tag, stride = tag+1, 2*stride {
		to, from, count := (g.rank+n-stride)%n, (g.rank+stride)%n, min(stride, n-stride)
		e, err := g.links.to(ctx, to)
		if err != nil {
			return g.blame(ctx, to, err)
		}
		var b []byte
		if say != nil {
			b = say(count)
		}
		send := e.StartSend(tag, b)
		if e, err = g.links.to(ctx, from); err == nil {
			err = hear(e, tag, count)
		}
		if err == errMismatch {
			return g.fail(&MemberError{from, g.host(from), &fault{ucp.ErrAborted, err.Error()}})
		} else if err != nil {
			return g.blame(ctx, from, err)
		}
		if _, err := send.Wait(ctx); err != nil {
			return g.blame(ctx, to, err)
		}
	}
	return nil
}

func valuesBytes(values [][]byte) (b []byte) {
	for _, v := range values {
		b = appendField(b, v)
	}
	return b
}

// parseValues appends count values, which stay in b.
func parseValues(values [][]byte, b []byte, count int) ([][]byte, error) {
	if len(b) == 0 {
		return nil, errMismatch
	}
	r := reader{rest: b}
	for range count {
		values = append(values, r.field(MaxValue))
	}
	return values, r.err()
}
