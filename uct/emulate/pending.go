package emulate

import (
	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/uct"
)

// endpoint keeps a pending queue for a transport that has none. It cannot tell
// when there is room, so it retries at every call of Progress; the transport's
// promise to wake its owner when room returns covers the time asleep.
type endpoint struct {
	queue uct.PendingQueue
	link  list.Link[endpoint]
}

func withPending(i *iface, inner uct.EndpointOps) uct.EndpointOps {
	e, ops := new(endpoint), inner
	ops.PendingAdd = func(p *uct.Pending) error {
		e.queue.Add(p)
		i.blocked.PushBack(&e.link, e)
		return nil
	}
	ops.PendingPurge = e.queue.Purge
	ops.Close = func() error {
		e.queue.Purge(nil)
		i.blocked.Remove(&e.link)
		return inner.Close()
	}

	ops.AMShort = func(id am.ID, header uint64, data []byte) error {
		if e.queue.Blocks() {
			return uct.ErrNoResource
		}
		return inner.AMShort(id, header, data)
	}
	if inner.AMShortIov != nil {
		ops.AMShortIov = func(id am.ID, header uint64, iov [][]byte) error {
			if e.queue.Blocks() {
				return uct.ErrNoResource
			}
			return inner.AMShortIov(id, header, iov)
		}
	}
	if inner.AMBcopy != nil {
		ops.AMBcopy = func(id am.ID, header uint64, pack func([]byte) int) error {
			if e.queue.Blocks() {
				return uct.ErrNoResource
			}
			return inner.AMBcopy(id, header, pack)
		}
	}
	if inner.AMZcopy != nil {
		ops.AMZcopy = func(id am.ID, header uint64, iov []uct.Buffer, done *uct.Completion) error {
			if e.queue.Blocks() {
				return uct.ErrNoResource
			}
			return inner.AMZcopy(id, header, iov, done)
		}
	}
	return ops
}

// retry gives each blocked endpoint a turn, and returns how many sends finished.
func (i *iface) retry() int {
	if i.blocked.Len() == 0 {
		return 0
	}
	return i.retryBlocked()
}

func (i *iface) retryBlocked() int {
	n := 0
	for left := i.blocked.Len(); left > 0 && i.blocked.Len() > 0; left-- {
		e := i.blocked.Front()
		i.blocked.Remove(&e.link)
		n += e.queue.Dispatch()
		if !e.queue.Empty() {
			i.blocked.PushBack(&e.link, e)
		}
	}
	return n
}
