package soft

import (
	"fmt"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/limit"
	"github.com/weft/weft/uct"
)

// admitMessage is admit for an active message, given the verdict on its size.
func (e *Endpoint) admitMessage(id am.ID, size error) error {
	switch {
	case id < uct.FirstReservedID || size != nil:
		return e.admitSized(size)
	case e.iface.Emulates:
		return fmt.Errorf("%s: handler id %#x is reserved", e.iface.name, uint16(id))
	}
	e.unflushedMessages = true
	return e.admitAlways()
}

// admitSized is admit for anything that the peer's owner will see.
func (e *Endpoint) admitSized(size error) error {
	if size != nil && e.err == nil {
		return size
	}
	err := e.admit()
	e.unflushedMessages = e.unflushedMessages || err == nil
	return err
}

func (e *Endpoint) amShort(id am.ID, header uint64, data []byte) error {
	if err := e.admitMessage(id, limit.Size(e.iface.name, len(data), e.iface.attr.AM.Short)); err != nil {
		return err
	}
	return e.sent(e.inner.AMShort(id, header, data))
}

func (e *Endpoint) amShortIov(id am.ID, header uint64, iov [][]byte) error {
	i := e.iface
	size, err := limit.Iov(i.name, iov, i.attr.MaxIov, i.attr.AM.Short)
	if err := e.admitMessage(id, err); err != nil {
		return err
	}
	if e.inner.AMShortIov != nil {
		return e.sent(e.inner.AMShortIov(id, header, iov))
	}
	data := i.buffer(size)[:0]
	for _, piece := range iov {
		data = append(data, piece...)
	}
	return e.sent(e.inner.AMShort(id, header, data))
}

func (e *Endpoint) amBcopy(id am.ID, header uint64, pack func([]byte) int) error {
	if err := e.admitMessage(id, nil); err != nil {
		return err
	}
	if e.inner.AMBcopy != nil {
		return e.sent(e.inner.AMBcopy(id, header, pack))
	}
	// Once packed it cannot be refused, so it may have to wait in the outbox.
	e.post(letter{Message: Message{Header: header}, active: true, id: id}, e.iface.pack(e.iface.attr.AM.Bcopy, pack))
	return nil
}

func (e *Endpoint) amZcopy(id am.ID, header uint64, iov []uct.Buffer, done *uct.Completion) error {
	i := e.iface
	size, err := limit.Buffers(i.name, iov, i.attr.MaxIov, i.attr.AM.Zcopy)
	if err := e.admitMessage(id, err); err != nil {
		return err
	}
	if e.inner.AMZcopy != nil {
		return e.sent(e.inner.AMZcopy(id, header, iov, done))
	}
	return e.sent(e.inner.AMShort(id, header, i.flatten(iov, size)))
}

func (e *Endpoint) keep(data []byte) *am.Buffer {
	if e.inner.Keep != nil {
		return e.inner.Keep(data)
	}
	return e.iface.buffers.Keep(data)
}
