package soft

import (
	"errors"
	"fmt"
	"math"

	"github.com/weft/weft/internal/limit"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/uct"
)

// turnBytes is how much of a rendezvous is sent before other work has its turn.
const turnBytes = 256 << 10

// tags is an endpoint's rendezvous in both directions.
type tags struct {
	offers   map[uint64]*offer
	pulled   list.List[offer] // those whose pieces are wanted
	numbers  uint64
	fetching map[uint64]*recv
}

// offer is an unfinished rendezvous send.
type offer struct {
	cursor
	number, offset uint64
	done           *uct.Completion
	link           list.Link[offer]
}

func (e *Endpoint) tagShort(tag uint64, data []byte) error {
	if err := e.admitSized(limit.Size(e.iface.name, len(data), e.iface.attr.Tag.Short)); err != nil {
		return err
	}
	if e.inner.TagShort != nil {
		return e.sent(e.inner.TagShort(tag, data))
	}
	return e.send(Message{Op: opTagEager, Header: tag}, data)
}

func (e *Endpoint) tagBcopy(tag, immediate uint64, pack func([]byte) int) error {
	if err := e.admitSized(nil); err != nil {
		return err
	}
	if e.inner.TagBcopy != nil {
		return e.sent(e.inner.TagBcopy(tag, immediate, pack))
	}
	e.Post(Message{Op: opTagEager, Header: tag, A: immediate}, e.iface.pack(e.iface.attr.Tag.Bcopy, pack))
	return nil
}

func (e *Endpoint) tagZcopy(tag, immediate uint64, iov []uct.Buffer, done *uct.Completion) error {
	i := e.iface
	size, err := limit.Buffers(i.name, iov, i.attr.MaxIov, i.attr.Tag.Zcopy)
	if err := e.admitSized(err); err != nil {
		return err
	}
	if e.inner.TagZcopy != nil {
		return e.sent(e.inner.TagZcopy(tag, immediate, iov, done))
	}
	return e.send(Message{Op: opTagEager, Header: tag, A: immediate}, i.flatten(iov, size))
}

func (e *Endpoint) tagRequest(tag uint64, header []byte) error {
	if err := e.admitSized(limit.Size(e.iface.name, len(header), uct.MaxTagHeader)); err != nil {
		return err
	}
	if e.inner.TagRequest != nil {
		return e.sent(e.inner.TagRequest(tag, header))
	}
	return e.send(Message{Op: opTagRequest, Header: tag}, header)
}

var errNoCompletion = errors.New("a rendezvous needs a completion")

func (e *Endpoint) tagRendezvous(tag uint64, header []byte, iov []uct.Buffer, done *uct.Completion) error {
	i := e.iface
	size, err := limit.Buffers(i.name, iov, i.attr.MaxIov, math.MaxInt)
	if err = firstOf(err, limit.Size(i.name, len(header), uct.MaxTagHeader)); done == nil {
		err = errNoCompletion
	}
	if err := e.admitSized(err); err != nil {
		return err
	}
	if e.inner.TagRendezvous != nil {
		return e.sent(e.inner.TagRendezvous(tag, header, iov, done))
	}
	if err := e.send(Message{Op: opTagOffer, Header: tag, A: uint64(size), B: e.numbers + 1}, header); err != nil {
		return err
	}
	e.numbers++
	o := i.offers.get()
	o.reset(iov, size)
	o.number, o.offset, o.done = e.numbers, 0, done
	if e.offers == nil {
		e.offers = make(map[uint64]*offer)
	}
	e.offers[o.number] = o
	return uct.ErrInProgress
}

func (e *Endpoint) tagRendezvousCancel(done *uct.Completion) {
	if e.inner.TagRendezvousCancel != nil {
		e.inner.TagRendezvousCancel(done)
	}
	cancelled := 0
	for _, o := range e.offers {
		if o.done == done {
			e.Post(Message{Op: opTagAbort, B: o.number}, nil)
			e.withdraw(o)
			cancelled++
		}
	}
	for range cancelled {
		done.Done(uct.ErrCanceled)
	}
}

// withdraw forgets o, and returns its completion.
func (e *Endpoint) withdraw(o *offer) *uct.Completion {
	done := o.done
	delete(e.offers, o.number)
	e.pulled.Remove(&o.link)
	o.reset(nil, 0)
	o.done = nil
	e.iface.offers.put(o)
	return done
}

func (e *Endpoint) onPull(number, wanted uint64) error {
	switch o := e.offers[number]; {
	case o == nil: // cancelled while the peer's owner held it
		e.Post(Message{Op: opTagAbort, B: number}, nil)
	case o.link.Linked() || wanted > uint64(o.left):
		return fmt.Errorf("rendezvous %d was pulled twice, or for too much", number)
	default:
		o.left = int(wanted)
		e.pulled.PushBack(&o.link, o)
	}
	return nil
}

// sendPulled sends pieces: at least one for each offer, which ends even an empty fetch.
func (e *Endpoint) sendPulled() {
	for budget := turnBytes; e.pulled.Len() > 0; {
		if budget <= 0 {
			e.schedule()
			return
		}
		o := e.pulled.Front()
		piece := o.peek(e.iface.maxData)
		if e.send(Message{Op: opTagPiece, A: o.offset, B: o.number}, piece) != nil {
			return
		}
		e.iface.events++
		budget -= len(piece) + HeadSize
		o.offset += uint64(len(piece))
		if o.advance(len(piece)); o.left == 0 {
			e.withdraw(o).Done(nil)
		}
	}
}

func (e *Endpoint) stopTags(err error) {
	for _, o := range e.offers {
		e.withdraw(o).Done(err)
	}
	for _, r := range e.fetching {
		e.iface.finish(r, err)
	}
}
