package ucp

import (
	"fmt"

	"go.uber.org/zap"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/soft"
	"github.com/weft/weft/internal/wire"
	"github.com/weft/weft/uct"
)

// lane is one transport endpoint. It belongs first to a handshake, and then to
// an Endpoint, whose first lane has all its envelopes and so keeps them in order.
type lane struct {
	worker *Worker
	rail
	ops       uct.EndpointOps
	handshake handshake
	endpoint  *Endpoint
	live      *Endpoint // of a first lane: endpoint from when the user has it until it ends

	index    int // among the endpoint's
	routes   []*route
	accessor *accessor
	placed   *arrival // the one whose memory the transport is reading into
	proven   bool     // by its listener, which may use it before this side has the endpoint
	vetting

	notes     []note // sent before anything else
	pending   uct.Pending
	blocked   bool // it waits for room: pending is queued, or it is stalled
	closed    bool
	greeting  bool // notes holds the end of the handshake, which no message may overtake
	inStalled list.Link[lane]
	inDue     list.Link[lane]
	both      [2][]byte

	batcher
	heartbeat
	ledger ledger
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
	l := &lane{worker: w, rail: newRail(r, 0), handshake: h}
	l.batch = request{worker: w, kind: kindBatch, lane: l}
	l.pending.Retry = l.retryFairly
	w.countLanes(r, 1)
	return l
}

func (l *lane) upcalls() uct.Upcalls {
	return uct.Upcalls{Receive: l.receiveQuickly(), Place: l.place, Fail: l.fail, Admitted: l.admitted}
}

func (l *lane) admitted() bool { return l.endpoint != nil || l.proven }

func (l *lane) receive(id am.ID, header uint64, data []byte) (more bool) {
	e := l.endpoint
	var err error
	switch l.heard, l.placed = true, nil; {
	case id >= uct.FirstReservedID && l.admitted():
		l.access().soft.Handle(soft.Op(id-uct.FirstReservedID), header, data)
		l.worker.engine.Remind()
		return true
	case id == wire.IDPing && l.admitted():
	case e == nil:
		err = l.handshake.receive(id, header, data)
	case l == e.lane:
		err = e.dispatch(id, header, data)
	case id != wire.IDPiece:
		err = fmt.Errorf("message %d came on lane %d", id, l.index)
	default:
		err = e.onPiece(l, header, data)
	}
	if err != nil {
		l.fail(fmt.Errorf("%w: %w", uct.ErrProtocol, err))
	}
	return e == nil || e.wantsMore()
}

func (l *lane) place(id am.ID, header uint64, size int) []byte {
	switch {
	case l.endpoint == nil && size > l.resource.attr.AM.Short: // a stranger gets no large buffer
		l.fail(fmt.Errorf("%w: a message of %d bytes in the handshake", uct.ErrProtocol, size))
	case l.endpoint != nil && id == wire.IDPiece:
		return l.endpoint.place(l, header, size)
	}
	return nil
}

func (l *lane) fail(cause error) {
	switch {
	case l.closed:
	case l.endpoint == nil:
		l.handshake.fail(cause)
	case l.index == 0:
		l.endpoint.lose(cause)
	default:
		l.endpoint.loseRail(l, cause)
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

// retryFairly gives up its place in the transport's queue once it has sent anything, if
// remote accesses may be waiting there too.
func (l *lane) retryFairly() bool {
	sent := l.worker.sent
	if !l.retry() && l.accessor != nil && l.worker.sent != sent {
		l.blocked = false
		l.schedule()
	}
	return !l.blocked
}

// retry sends in order of urgency, all in one batch. It returns false if the
// transport ran out of room.
func (l *lane) retry() bool {
	l.blocked = false
	l.beginBatch()
	err := l.sendNotes()
	if err == nil && l.endpoint != nil {
		err = l.endpoint.sendQueued(l)
		l.endpoint.noteStall()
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
	if sent > 0 {
		l.notes = l.notes[:copy(l.notes, l.notes[sent:])]
	}
	if l.greeting && len(l.notes) == 0 {
		if l.greeting = false; l.accessor != nil {
			l.accessor.schedule()
		}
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

// sendBoth sends lead and data as one message.
func (l *lane) sendBoth(id am.ID, header uint64, lead, data []byte) error {
	w := l.worker
	switch {
	case len(lead) == 0:
		return l.send(id, header, data)
	case len(lead)+len(data) <= uct.MinShort || l.ops.AMShortIov == nil || l.resource.attr.MaxIov < len(l.both):
		w.joined = append(append(w.joined[:0], lead...), data...)
		return l.send(id, header, w.joined)
	}
	l.both = [2][]byte{lead, data}
	err := l.ops.AMShortIov(id, header, l.both[:])
	if clear(l.both[:]); err == nil {
		w.sent++
	}
	return err
}

// lends reports whether the transport can give a user's buffer back promptly.
func (l *lane) lends() bool { return l.resource.attr.AM.Zcopy >= wire.Grain && l.ops.Reclaim != nil }

// minLent is the size below which a transport is not asked whether lending pays.
const minLent = 16 << 10

// lendsNow reports whether size bytes that would be copied had better be lent, this time.
func (l *lane) lendsNow(size int) bool {
	return size >= minLent && l.ops.ZcopyPays != nil && l.lends() && l.ops.ZcopyPays(min(size, l.lentPiece()))
}

// attr describes the connection, as far as the transport can.
func (l *lane) attr() (attr uct.EndpointAttr) {
	if l.ops.Query != nil {
		attr = l.ops.Query()
	}
	if l.vetted != nil {
		attr.TLS = l.vetted
	}
	return attr
}

// barred returns why this connection may carry no data, or nil.
func (l *lane) barred() error {
	cfg := &l.worker.cfg
	if !l.resource.carries {
		return notAllowed.because(fmt.Errorf("not allowed by %s", cfg.allow.source))
	}
	if device := l.attr().Device; device != "" && !cfg.devices.Picks(device) {
		return notAllowed.because(fmt.Errorf("device %s is not allowed by %s", device, cfg.devices.source))
	}
	return nil
}

func (l *lane) close() {
	if l.closed {
		return
	}
	l.closed, l.placed = true, nil
	l.stopVetting()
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
	if l.accessor != nil {
		l.accessor.close()
	}
}
