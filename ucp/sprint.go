package ucp

import (
	"context"

	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/internal/credit"
	"github.com/weft/weft/internal/wire"
)

// A goroutine that waits for one peer, in a worker with nothing else to do, first spins on that
// transport's Pull. A message that comes meanwhile needs no request, queue or up-call.

// maySprint reports whether a caller may spin on e's transport for its next message.
func (e *Endpoint) maySprint() bool {
	c := e.worker.core
	return e.lane.live != nil && e.lane.ops.Pull != nil && e.draining == 0 &&
		c.oneInUse && c.due.Len()|c.accessors.Len()|c.held.Len() == 0 && c.engine.MaySprint()
}

// recv takes a message from e or, if e is nil, from any peer. held is RecvOrHold's, or nil.
func (w *Worker) recv(ctx context.Context, e *Endpoint, m Match, b []byte, held *Message) (info Info, err error) {
	if err := ctx.Err(); err != nil {
		return Info{}, opError("recv", e, err)
	}
	engine, from := &w.engine, e
	if engine.Lock(); from == nil {
		from = w.lastHeard
	}
	// With nothing queued on either side, the peer's next message is this receive's if it matches.
	if from == nil || !from.maySprint() || from.tags.posted.Front() != nil || w.tags.posted.Front() != nil ||
		w.queuesOf(e).unexpected.Front() != nil {
		return w.recvPosted(ctx, e, m, b, held)
	}
	for l := from.lane; engine.Stride(); cpu.Pause() {
		tag, data, got, busy := l.ops.Pull(wire.IDEager)
		if !got {
			if busy {
				break
			}
			continue
		}
		charge := credit.Charge(len(data))
		if (Tag(tag)^m.Tag)&^m.Ignore != 0 || len(data) > len(b) || !from.tagged.account.Affords(charge) {
			l.receive(wire.IDEager, tag, data)
			break
		}
		from.tagged.account.Pass(charge)
		from.arrived++
		l.ledger[receivedTagged].add(len(data))
		l.heard = true
		if !cpu.CopyWords(b, data) {
			cpu.Copy(b, data)
		}
		engine.Sprinted()
		engine.Unlock()
		info.From, info.Tag, info.N, info.Size = from, Tag(tag), len(data), len(data) // as in Wait
		return
	}
	return w.recvPosted(ctx, e, m, b, held)
}

// sprintHandlers hands e's small active messages straight to their handlers, for as long as they
// keep coming and nothing else needs the runner. All pass through m, which holds no message
// between them. While each handler runs, the lock is released and m is in running.
func (e *Endpoint) sprintHandlers(m *ActiveMessage, running **ActiveMessage) {
	w, engine, l, account := e.worker, e.engine, e.lane, &e.active.account
	for m.from, m.holders, m.charge = e, 1, 0; engine.Stride(); {
		word, data, got, busy := l.ops.Pull(wire.IDActiveEager)
		if !got {
			if busy {
				return
			}
			cpu.Pause()
			continue
		}
		about := wire.ParseActive(word)
		h, split := w.handlers.of(about.ID).whole, int(about.HeaderSize)
		charge := activeCharge(split, len(data)-split)
		if h == nil || !e.isBrief(about, len(data)) || !account.Affords(charge) {
			l.receive(wire.IDActiveEager, word, data)
			return
		}
		account.TryOverdraw(charge)
		if !cpu.CopyWords(m.brief[:], data) {
			copy(m.brief[:], data)
		}
		m.From, m.ID, m.charge, m.Header, m.Data = e, about.ID, charge, nil, m.brief[split:len(data):len(data)]
		if split > 0 {
			m.Header = m.brief[:split:split]
		}
		e.arrived++
		l.ledger[receivedActive].add(len(data))
		l.heard = true
		engine.Sprinted()
		*running = m
		w.loose--
		engine.Unlock()
		h(m)
		engine.Lock()
		w.loose++
		*running = nil
		if m.escaped || e.actives.Len()|w.ready.Len() > 0 || !e.maySprint() {
			return
		}
		if m.charge = 0; !account.FreeQuietly(charge) {
			e.reviewCredit(&e.active)
			return
		}
	}
}
