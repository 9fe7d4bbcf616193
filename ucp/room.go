package ucp

import (
	"github.com/weft/weft/internal/credit"
	"github.com/weft/weft/internal/wire"
)

// Room is how much an endpoint can start now without having to wait, for a program that
// paces itself. It is an estimate, in operations of no bytes: larger ones take more of it.
type Room struct {
	// What the peer's budgets have left for each kind of message.
	Tagged, Active, Notices int
	// Queue is the free entries of the transport, which those and remote accesses share.
	Queue int
}

// Room returns how much e can start now without having to wait. It is zero once e has ended.
func (e *Endpoint) Room() Room {
	e.worker.engine.Lock()
	defer e.worker.engine.Unlock()
	if e.sendRefusal() != nil {
		return Room{}
	}
	count := func(c *channel, charge int64) int {
		if c.waiting.Len() > 0 {
			return 0
		}
		return int(min(max(c.credit, 0)/charge, wire.MaxSize))
	}
	room := Room{Tagged: count(&e.tagged, credit.Charge(0)), Active: count(&e.active, activeCharge(0, 0)), Notices: count(&e.notices, 1)}
	switch l := e.lane; {
	case l.blocked:
	case l.ops.Room != nil:
		room.Queue = l.ops.Room()
	default:
		room.Queue = 1
	}
	return room
}
