package ucp

import (
	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/credit"
)

// Handler gets one whole message, on one of the worker's goroutines and never
// inside a caller's call. One endpoint's handlers run one at a time, in the order
// sent. A handler may block and may call any method; it delays only that
// endpoint's later active messages.
type Handler func(m *ActiveMessage)

// HeaderHandler is a [Handler] that gets a message ahead of its data. It places that with
// data.Recv or StartRecv, or refuses it with Discard: now or later, from any goroutine. Until
// then a large message stays with its sender. data.Info gives the sender, the size, and the
// id as Tag. header is valid until the handler returns.
type HeaderHandler func(header []byte, data *Message)

// handler is one of the two, or neither.
type handler struct {
	whole  Handler
	header HeaderHandler
}

// Handle sets id's handler; nil removes it. A message with none is dropped and counted.
func (w *Worker) Handle(id am.ID, h Handler) { w.setHandler(id, handler{whole: h}) }

// HandleHeader is Handle for the other kind of handler. An id has one of either kind.
func (w *Worker) HandleHeader(id am.ID, h HeaderHandler) { w.setHandler(id, handler{header: h}) }

func (w *Worker) setHandler(id am.ID, h handler) {
	w.engine.Lock()
	defer w.engine.Unlock()
	page := &w.handlers[id>>8]
	if *page == nil {
		*page = new([256]handler)
	}
	(*page)[id&0xff] = h
}

// handlerTable has a page for each high byte of an id that is in use.
type handlerTable [256]*[256]handler

func (t *handlerTable) of(id am.ID) handler {
	if page := t[id>>8]; page != nil {
		return page[id&0xff]
	}
	return handler{}
}

// reviewActive has e's first active message handled, if its turn has come.
func (e *Endpoint) reviewActive() {
	if !e.handling && !e.inReady.Linked() && e.hasTurn() {
		e.worker.ready.PushBack(&e.inReady, e)
		e.worker.callRunner()
	}
}

// hasTurn drops the messages that have no handler, and reports whether the next can go to its own.
func (e *Endpoint) hasTurn() bool {
	w := e.worker
	for m := e.actives.Front(); m != nil && e.joined; m = e.actives.Front() {
		switch h := w.handlers.of(m.ID); {
		case h.whole == nil && h.header == nil:
			e.unhandled++
			e.dropActive(m)
		case h.whole != nil && m.body != nil && m.body.flowing:
			m.body.pull()
			return false
		default:
			return true
		}
	}
	return false
}

// serve runs e's handlers until none has its turn or another endpoint is ready. It releases
// the lock while each runs.
func (e *Endpoint) serve() {
	w := e.worker
	var running *ActiveMessage
	defer func() {
		if running != nil { // its handler has ended the goroutine
			w.engine.Lock()
			w.loose++
			e.letGo(running)
		}
		if e.handling = false; e.actives.Len() > 0 && e.hasTurn() {
			w.ready.PushBack(&e.inReady, e)
		}
	}()
	for e.handling = true; ; {
		m := e.actives.Front()
		if m == nil {
			if !e.maySprint() {
				return
			}
			m = w.spares.active()
			e.sprintHandlers(m, &running)
			if e.letGo(m); e.actives.Len() == 0 || w.ready.Len() > 0 {
				return
			}
			continue
		}
		h := w.handlers.of(m.ID)
		var claimed *Message
		if h.whole == nil || m.body != nil {
			if !e.hasTurn() {
				return
			}
			m = e.actives.Front()
			h = w.handlers.of(m.ID)
			claimed = e.present(m, h)
		}
		e.actives.Remove(&m.link)
		running = m
		w.loose--
		w.engine.Unlock()
		if claimed == nil {
			h.whole(m)
		} else {
			h.header(m.Header, claimed)
		}
		w.engine.Lock()
		w.loose++
		running = nil
		if e.letGo(m); w.ready.Len() > 0 {
			return
		}
	}
}

// present readies m for h. For a HeaderHandler, it hands the data over to a Message.
func (e *Endpoint) present(m *ActiveMessage, h handler) *Message {
	body := m.body
	if h.whole != nil {
		if body != nil {
			body.active, m.Data = nil, body.keep()[:body.size:body.size]
		}
		return nil
	}
	if body == nil {
		body = e.unpack(m)
	}
	if body.active, m.body = nil, nil; !body.pulled && body.flowing { // it will hold no data
		e.freeCredit(&e.active, body.charge-credit.Charge(0))
		body.charge = credit.Charge(0)
	}
	return &Message{info: body.info(), arrival: body}
}
