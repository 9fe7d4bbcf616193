package soft

import (
	"errors"
	"fmt"
	"math"
	"net"

	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/internal/match"
	"github.com/weft/weft/uct"
)

// recv is a receive that is posted, or fetches a rendezvous from an endpoint.
type recv struct {
	entry  match.Entry[recv]
	user   *uct.TagRecv
	from   *Endpoint // while it fetches
	info   uct.TagInfo
	header [uct.MaxTagHeader]byte
}

func (i *Iface) newRecv(user *uct.TagRecv) (*recv, error) {
	switch {
	case i.closed:
		return nil, net.ErrClosed
	case user.Done == nil || user.Private != nil:
		return nil, errors.New("a receive needs Done, and must not be posted already")
	}
	r := i.recvs.get()
	r.user, r.info, user.Private = user, uct.TagInfo{}, r
	return r, nil
}

// TagRecv is IfaceOps.TagRecv.
func (i *Iface) TagRecv(user *uct.TagRecv) error {
	r, err := i.newRecv(user)
	if err != nil {
		return err
	}
	i.seq++
	r.entry.Tag, r.entry.Ignore, r.entry.Value = user.Tag, user.Ignore, r
	i.posted.Push(&r.entry, i.seq)
	return nil
}

// TagRecvCancel is IfaceOps.TagRecvCancel. Pieces that are on their way are dropped.
func (i *Iface) TagRecvCancel(user *uct.TagRecv) {
	if r, ok := user.Private.(*recv); ok {
		if r.entry.Queued() {
			i.posted.Remove(&r.entry)
		}
		i.finish(r, uct.ErrCanceled)
	}
}

func (i *Iface) finish(r *recv, err error) {
	if r.from != nil {
		delete(r.from.fetching, r.info.Offer)
	}
	if err == nil && r.info.N < r.info.Size {
		err = uct.ErrTruncated
	}
	user := r.user
	r.user, r.from, user.Private = nil, nil, nil
	user.Done(r.info, err)
	i.recvs.put(r) // not before: it holds the header
}

// describe records what r has matched, with a copy of the header.
func (r *recv) describe(info uct.TagInfo) {
	r.info = info
	r.info.N, r.info.Header = 0, nil
	if info.Kind != uct.TagEager {
		r.info.Header = r.header[:copy(r.header[:], info.Header)]
	}
}

func (e *Endpoint) onTag(m *Message, data []byte) error {
	if !e.iface.Emulates {
		return fmt.Errorf("tag message %d on a table without tags", m.Op)
	}
	info := uct.TagInfo{From: e.Up.Cookie, Tag: m.Header}
	switch m.Op {
	case opTagPull:
		return e.onPull(m.B, m.A)
	case opTagPiece:
		return e.onPiece(m, data)
	case opTagAbort:
		if r := e.fetching[m.B]; r != nil {
			e.iface.finish(r, uct.ErrCanceled)
		}
		return nil
	case opTagEager:
		info.Kind, info.Immediate, info.Size = uct.TagEager, m.A, len(data)
	case opTagRequest:
		info.Kind, info.Header, data = uct.TagRequest, data, nil
	default:
		if m.A > math.MaxInt || e.fetching[m.B] != nil {
			return fmt.Errorf("rendezvous %d of %d bytes is impossible", m.B, m.A)
		}
		info.Kind, info.Size, info.Offer, info.Header, data = uct.TagRendezvous, int(m.A), m.B, data, nil
	}
	if len(info.Header) > uct.MaxTagHeader {
		return fmt.Errorf("a tag header of %d bytes", len(info.Header))
	}
	e.match(info, data)
	return nil
}

func (e *Endpoint) match(info uct.TagInfo, data []byte) {
	i := e.iface
	entry := i.posted.Find(info.Tag, 0)
	if entry == nil {
		if e.Up.Unexpected != nil {
			e.Up.Unexpected(info, data)
		}
		return
	}
	i.posted.Remove(entry)
	r := entry.Value
	if r.describe(info); info.Kind == uct.TagRendezvous {
		e.fetch(r)
		return
	}
	r.info.N = cpu.Copy(r.user.Buf, data)
	i.finish(r, nil)
}

func (e *Endpoint) tagFetch(offer uct.TagInfo, user *uct.TagRecv) error {
	switch {
	case e.err != nil:
		return e.err
	case e.inner.TagFetch != nil:
		return e.inner.TagFetch(offer, user)
	case offer.Kind != uct.TagRendezvous || offer.Size < 0 || e.fetching[offer.Offer] != nil:
		return errors.New("TagFetch needs a rendezvous that is not being fetched")
	}
	r, err := e.iface.newRecv(user)
	if err == nil {
		r.describe(offer)
		e.fetch(r)
	}
	return err
}

func (r *recv) wanted() int { return min(r.info.Size, len(r.user.Buf)) }

func (e *Endpoint) fetch(r *recv) {
	if e.fetching == nil {
		e.fetching = make(map[uint64]*recv)
	}
	r.from, e.fetching[r.info.Offer] = e, r
	e.Post(Message{Op: opTagPull, A: uint64(r.wanted()), B: r.info.Offer}, nil)
}

func (e *Endpoint) onPiece(m *Message, data []byte) error {
	r := e.fetching[m.B]
	if r == nil {
		return nil // the receive was cancelled
	}
	if m.A != uint64(r.info.N) || len(data) > r.wanted()-r.info.N {
		return fmt.Errorf("a piece of %d bytes at offset %d does not follow the first %d of %d", len(data), m.A, r.info.N, r.wanted())
	}
	if r.info.N += cpu.Copy(r.user.Buf[r.info.N:], data); r.info.N == r.wanted() {
		e.iface.finish(r, nil)
	}
	return nil
}
