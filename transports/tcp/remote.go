package tcp

import (
	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/soft"
	"github.com/weft/weft/uct"
)

// Remote memory and admission have frames of their own, whose head comes apart from
// their payload. So a put is written from the caller's buffer and read into the
// region, and a get the other way, with no copy at either end.

// complete returns c's table, with the entries that use those frames.
func (c *conn) complete() uct.EndpointOps {
	c.remote = c.iface.soft.NewEndpoint(c.up)
	c.remote.Bind(c.ops(), soft.Carrier{Send: c.sendControl, Lend: c.lendControl})
	ops := c.remote.Ops()
	ops.TagShort, ops.TagBcopy, ops.TagZcopy, ops.TagRequest = nil, nil, nil, nil
	ops.TagRendezvous, ops.TagRendezvousCancel, ops.TagFetch = nil, nil, nil
	return ops
}

func (c *conn) reportTo(up uct.Upcalls) { c.up, c.remote.Up = up, up }

func (c *conn) beginControl(op soft.Op, header uint64, head *[soft.HeadSize]byte, size int) {
	c.out = append(frame{len(head) + size, am.ID(op), header, kindControl}.appendTo(c.out), head[:]...)
}

func (c *conn) sendControl(op soft.Op, header uint64, head *[soft.HeadSize]byte, data []byte) error {
	if err := c.admit(); err != nil {
		return err
	}
	c.beginControl(op, header, head, len(data))
	c.out = append(c.out, data...)
	c.push()
	return nil
}

func (c *conn) lendControl(op soft.Op, header uint64, head *[soft.HeadSize]byte, data []byte, done *uct.Completion) error {
	if err := c.admit(); err != nil {
		return err
	}
	c.beginControl(op, header, head, len(data))
	c.loan = append(c.iov[1:1], data)
	return c.startLoan(done)
}
