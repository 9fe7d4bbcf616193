package ucp

import "github.com/weft/weft/am"

// latest is a control message that supersedes earlier ones of its kind. It takes
// no queue, so a peer that never reads cannot make them pile up.
type latest struct {
	id     am.ID
	header uint64
	owed   bool
}

func (u *latest) owe(l *lane, id am.ID, header uint64) {
	*u = latest{id, header, true}
	l.schedule()
}

func (u *latest) send(l *lane) (err error) {
	if u.owed {
		err = l.send(u.id, u.header, nil)
		u.owed = err != nil
	}
	return err
}

func (e *Endpoint) sendUpkeep() error {
	for _, c := range e.channels() {
		if err := c.sendCredit(e.lane); err != nil {
			return err
		}
	}
	if err := e.flushAck.send(e.lane); err != nil {
		return err
	}
	return e.flush.send(e.lane)
}
