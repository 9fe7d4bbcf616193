package ucp

import (
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/wire"
	"github.com/weft/weft/uct"
)

// lane is one transport endpoint. It belongs first to a handshake, and then to
// an Endpoint.
type lane struct {
	worker    *Worker
	resource  *resource
	ops       uct.EndpointOps
	handshake handshake
	endpoint  *Endpoint
	live      *Endpoint // endpoint from when the user has it until it ends

	notes     []note // sent before anything else
	pending   uct.Pending
	blocked   bool // it waits for room: pending is queued, or it is stalled
	closed    bool
	greeting  bool // notes holds the end of the handshake, which no message may overtake
	inStalled list.Link[lane]
	inDue     list.Link[lane]

	batch     request // stands for the sends in the open batch; its gen rises at the end
	inHeld    list.Link[lane]
	growing   bool      // the batch grew since the last poll
	kept      bool      // hold was called for it
	lastBatch time.Time // when the last started or held send left
}

// handshake is a lane's owner until there is an Endpoint.
type handshake interface {
	// receive takes a message. An error fails the handshake.
	receive(id am.ID, header uint64, data []byte) error
	// fail ends the handshake and closes the lane.
	fail(cause error)
}

// note is a control message that waits for its turn.
type note struct {
	id     am.ID
	header uint64
	data   []byte
}

func (w *Worker) newLane(r *resource, h handshake) *lane {
	l := &lane{worker: w, resource: r, handshake: h, batch: request{worker: w, kind: kindBatch}}
	l.batch.lane, l.pending.Retry = l, l.retry
	w.countLanes(r, 1)
	return l
}

func (l *lane) upcalls() uct.Upcalls {
	return uct.Upcalls{Receive: l.receiveQuickly(), Place: l.place, Fail: l.fail}
}

func (l *lane) receive(id am.ID, header uint64, data []byte) (more bool) {
	e := l.endpoint
	var err error
	if e == nil {
		err = l.handshake.receive(id, header, data)
	} else {
		err = e.dispatch(id, header, data)
	}
	if err != nil {
		l.fail(fmt.Errorf("%w: %w", uct.ErrProtocol, err))
	}
	if e == nil {
		return true
	}
	e.heard = true
	return e.wantsMore()
}

func (l *lane) place(id am.ID, header uint64, size int) []byte {
	switch {
	case l.endpoint == nil && size > l.resource.attr.AM.Short: // a stranger gets no large buffer
		l.fail(fmt.Errorf("%w: a message of %d bytes in the handshake", uct.ErrProtocol, size))
	case l.endpoint != nil && id == wire.IDPiece:
		return l.endpoint.place(header, size)
	}
	return nil
}

func (l *lane) fail(cause error) {
	switch {
	case l.closed:
	case l.endpoint == nil:
		l.handshake.fail(cause)
	default:
		l.endpoint.lose(cause)
	}
}

// post queues a control message.
func (l *lane) post(id am.ID, header uint64, data []byte) {
	l.notes = append(l.notes, note{id, header, data})
	l.schedule()
}

// schedule has pump called, unless the lane waits for room.
func (l *lane) schedule() {
	if !l.blocked && !l.closed {
		l.worker.due.PushBack(&l.inDue, l)
		l.worker.engine.Remind()
	}
}

// pump sends what it can, and arranges to go on when there is room.
func (l *lane) pump() {
	if l.retry() {
		return
	}
	l.worker.engine.Stir()
	if l.ops.PendingAdd == nil {
		l.worker.stalled.PushBack(&l.inStalled, l)
		return
	}
	switch err := l.ops.PendingAdd(&l.pending); err {
	case nil:
	case uct.ErrBusy:
		l.blocked = false
		l.schedule()
	default:
		l.fail(err)
	}
}

// retry sends in order of urgency, all in one batch. It returns false if the
// transport ran out of room.
func (l *lane) retry() bool {
	l.blocked = false
	l.beginBatch()
	err := l.sendNotes()
	if err == nil && l.endpoint != nil {
		err = l.endpoint.sendQueued()
	}
	l.endBatch()
	switch {
	case err == uct.ErrNoResource:
		l.blocked = true
		l.worker.due.Remove(&l.inDue)
	case err != nil:
		l.fail(err)
	}
	return !l.blocked
}

func (l *lane) sendNotes() (err error) {
	sent := 0
	for _, n := range l.notes {
		if err = l.send(n.id, n.header, n.data); err != nil {
			break
		}
		sent++
	}
	if sent == len(l.notes) {
		l.notes, l.greeting = l.notes[:0], false
	} else {
		l.notes = l.notes[sent:]
	}
	return err
}

func (l *lane) send(id am.ID, header uint64, data []byte) error {
	err := l.ops.AMShort(id, header, data)
	if err == nil {
		l.worker.sent++
	}
	return err
}

// beginBatch opens a batch, if the transport has them and none is open.
func (l *lane) beginBatch() {
	if l.ops.BeginBatch != nil && !l.inHeld.Linked() {
		l.ops.BeginBatch()
		l.worker.held.PushBack(&l.inHeld, l)
	}
}

// hold keeps the next send in a batch beyond the caller's return.
func (l *lane) hold() {
	if !l.inHeld.Linked() {
		l.beginBatch()
		l.worker.engine.Defer()
	}
	l.growing, l.kept = true, true
}

func (l *lane) endBatch() {
	if l.inHeld.Linked() {
		l.worker.held.Remove(&l.inHeld)
		l.batch.gen++
		l.ops.EndBatch()
		if l.kept {
			l.kept, l.lastBatch = false, time.Now()
		}
	}
}

// lends reports whether the transport can give a user's buffer back promptly.
func (l *lane) lends() bool { return l.ops.AMZcopy != nil && l.ops.Reclaim != nil }

// attr describes the connection, as far as the transport can.
func (l *lane) attr() uct.EndpointAttr {
	if l.ops.Query == nil {
		return uct.EndpointAttr{}
	}
	return l.ops.Query()
}

// barred returns why this connection may carry no data, or nil.
func (l *lane) barred() error {
	cfg := &l.worker.cfg
	if !l.resource.carries {
		return fmt.Errorf("not allowed by %s", cfg.allow.source)
	}
	if device := l.attr().Device; device != "" && !cfg.devices.Picks(device) {
		return fmt.Errorf("device %s is not allowed by %s", device, cfg.devices.source)
	}
	return nil
}

func (l *lane) close() {
	if l.closed {
		return
	}
	l.closed = true
	l.worker.countLanes(l.resource, -1)
	l.worker.due.Remove(&l.inDue)
	l.worker.stalled.Remove(&l.inStalled)
	l.endBatch()
	if l.ops.Close == nil { // the transport refused to connect
		return
	}
	if err := l.ops.Close(); err != nil {
		l.worker.cfg.log.Warn("transport endpoint did not close", zap.String("transport", l.resource.name), zap.Error(err))
	}
}
