package ring

import (
	"fmt"
	"sync/atomic"

	"github.com/weft/weft/am"
	"github.com/weft/weft/uct"
)

// One Poll stops after this many messages or bytes.
const (
	pollSlots = 32
	pollBytes = 256 << 10
)

// Consumer is the receiving side of a ring. It has one owner at a time.
type Consumer struct {
	mem     *shared
	bell    func()
	stopped bool

	read, readPublished    uint64
	bulkEnd, bulkPublished uint64
}

// NewConsumer receives from mem, Size bytes that begin as zeros. It calls bell
// when the producer has to be woken.
func NewConsumer(mem []byte, bell func()) Consumer {
	return Consumer{mem: overlay(mem), bell: bell}
}

// Count returns the number of messages consumed so far.
func (c *Consumer) Count() uint64 { return c.read }

// Ready reports whether a message waits.
func (c *Consumer) Ready() bool {
	return (c.mem.slots[c.read%Slots].meta.Load()^sequence(c.read))>>seqShift == 0
}

// Poll passes a bounded number of messages to receive, until that returns false,
// and returns how many. The payload stays in the ring, where the producer could
// change it. After an error, which matches uct.ErrProtocol, the ring is useless.
func (c *Consumer) Poll(receive func(id am.ID, header uint64, data []byte) bool) (int, error) {
	n, bytes := 0, uint64(0)
	for more := true; more && !c.stopped && n < pollSlots && bytes < pollBytes; n++ {
		s := &c.mem.slots[c.read%Slots]
		meta := s.meta.Load() // pairs with the Store in Producer.publish; only this copy counts
		if (meta^sequence(c.read))>>seqShift != 0 {
			break
		}
		var data []byte
		if size := meta & sizeMask; size <= inline {
			data = s.data[:size:size]
		} else {
			position := atomic.LoadUint64(s.position())
			start := position % bulkSize
			if size > MaxPayload || start+size > bulkSize {
				return n, fmt.Errorf("slot claims %d bytes at offset %d of %d, and a message has at most %d: %w",
					size, start, bulkSize, MaxPayload, uct.ErrProtocol)
			}
			data = c.mem.bulk[start:][:size:size]
			c.bulkEnd = position + size
			bytes += size
		}
		more = receive(am.ID(meta>>idShift), atomic.LoadUint64(&s.header), data)
		c.read++
		if c.read-c.readPublished >= publishSlots || c.bulkEnd-c.bulkPublished >= publishBytes {
			c.publish()
		}
	}
	return n, nil
}

func (c *Consumer) publish() {
	c.readPublished, c.bulkPublished = c.read, c.bulkEnd
	// These pair with the Loads in Producer.refresh.
	c.mem.bulkRead.Store(c.bulkEnd)
	c.mem.slotsRead.Store(c.read)
	// Producer.Arm stores the flag and then loads the cursors, so one of us sees the other.
	if !c.stopped && c.mem.wantsRoom.Load() != 0 && c.mem.wantsRoom.Swap(0) != 0 {
		c.bell()
	}
}

// Stop ends delivery and bells, also from within Poll.
func (c *Consumer) Stop() { c.stopped = true }

// Arm asks the producer to ring its bell at the next message. It returns false
// if one waits already.
func (c *Consumer) Arm() bool {
	c.mem.wantsData.Store(1) // pairs with the Load in Producer.publish
	return !c.Ready()
}
