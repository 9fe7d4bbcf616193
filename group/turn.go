package group

import "context"

// turn lets one call at a time use something.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

// enter begins a call in which other members take part. Unless it fails, leave must follow.
func (g *Group) enter(ctx context.Context, t turn) error {
	if err := ctx.Err(); err != nil {
		return g.giveUp(err)
	}
	select {
	case t <- struct{}{}:
	default:
		select {
		case t <- struct{}{}:
		case <-ctx.Done():
			return g.giveUp(ctx.Err())
		case <-g.done:
			return g.verdict
		}
	}
	g.calls.Add(1)
	err := g.Err()
	if err != nil {
		g.leave(t)
	}
	return err
}

func (g *Group) leave(t turn) {
	g.calls.Add(-1)
	<-t
}
