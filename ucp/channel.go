package ucp

import (
	"fmt"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/credit"
	"github.com/weft/weft/internal/list"
)

// channel is an endpoint's flow control, both ways, for one kind of message: tagged,
// active or notice. Each kind has credit of its own, so none waits for another.
type channel struct {
	credit, window int64              // what is left of the peer's budget, and all of it
	waiting        list.List[request] // whose envelope has yet to go
	spent          int64              // charges of those that have gone in this turn

	account  credit.Account // of our own budget
	owes     bool
	creditID am.ID
}

func newChannel(creditID am.ID, theirs, ours int64) channel {
	return channel{credit: theirs, window: theirs, account: credit.NewAccount(ours), creditID: creditID}
}

func (e *Endpoint) channels() [3]*channel { return [...]*channel{&e.tagged, &e.active, &e.notices} }

// hasTurn reports whether c may send another of those that wait. A turn lasts across refusals,
// or a stream that keeps the transport full would shut out all that comes after it.
func (c *channel) hasTurn(l *lane) bool {
	if c.spent < turnBytes {
		return true
	}
	l.schedule()
	return false
}

func (e *Endpoint) onCredit(c *channel, amount uint64) error {
	if amount > uint64(c.window-c.credit) {
		return fmt.Errorf("the peer gave back %d bytes of credit, and had taken %d", amount, c.window-c.credit)
	}
	if c.credit += int64(amount); c.waiting.Len() > 0 {
		e.lane.schedule()
	}
	return nil
}

func (e *Endpoint) freeCredit(c *channel, charge int64) {
	c.account.Free(charge)
	if c.account.Plenty() || c.account.Short() {
		e.reviewCredit(c)
	}
}

// reviewCredit gives credit back at once if there is plenty, and at the next full
// poll if there is little but the peer may be waiting for it.
func (e *Endpoint) reviewCredit(c *channel) {
	switch {
	case c.owes || e.err != nil:
	case c.account.Plenty():
		c.owes = true
		e.lane.schedule()
	case c.account.Short() && !e.inShort.Linked():
		e.worker.short.PushBack(&e.inShort, e)
		e.worker.engine.Defer()
	}
}

// relieve gives back the little that a peer may be waiting for.
func (e *Endpoint) relieve() {
	e.worker.short.Remove(&e.inShort)
	for _, c := range e.channels() {
		c.owes = c.owes || c.account.Short()
	}
	e.lane.schedule()
}

func (c *channel) sendCredit(l *lane) error {
	if !c.owes {
		return nil
	}
	err := l.send(c.creditID, uint64(c.account.Freed()), nil)
	if err == nil {
		c.account.Returned()
		c.owes = false
	}
	return err
}
