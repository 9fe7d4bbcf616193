package probe

import (
	"encoding/binary"
	"time"

	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"
)

// The code here fills the record of a socket. Most figures are copies of the kernel's
// own counters, so an event that is missed, or that races with a sweep, loses nothing.

// stallAfter is half of TCP's shortest timeout, and far more than a repair takes without one.
const stallAfter = 100 * time.Millisecond

var counters = []struct {
	offset int16
	source string
}{
	{socketSent, "tcp_sock.data_segs_out"},
	{socketRetransmitted, "tcp_sock.total_retrans"},
	{socketSpurious, "tcp_sock.dsack_dups"},
	{socketReceived, "tcp_sock.data_segs_in"},
	{socketOutOfOrder, "tcp_sock.rcv_ooopack"},
}

// onSegment runs before an established connection processes a segment.
func (c *code) onSegment() {
	c.needKnown()
	c.copyCounters()
	c.sampleRTT()
	c.emit(asm.FnKtimeGetNs.Call(), put(rRecord, socketQuietSince, asm.R0))

	c.peek("tcp_sock.out_of_order_queue.rb_node")
	c.emit(get(asm.R1, rRecord, socketInGap))
	c.set(rRecord, socketInGap, 0)
	c.ifNonzero(asm.R0, func() {
		c.set(rRecord, socketInGap, 1)
		c.ifEqual(asm.R1, 0, func() { c.increment(rRecord, socketGaps) })
	})
}

// onRetransmit counts a stall if the connection had fallen silent.
func (c *code) onRetransmit() {
	c.needKnown()
	c.refresh()
	c.emit(
		asm.FnKtimeGetNs.Call(), get(asm.R1, rRecord, socketQuietSince),
		asm.Add.Imm(asm.R1, int32(stallAfter)), asm.JLT.Reg(asm.R0, asm.R1, end),
		put(rRecord, socketQuietSince, asm.R0),
	)
	c.increment(rRecord, socketStalls)
}

// onDrop counts a packet that this host discards on its way out, for one of these
// reasons. TCP is told of that and sends it again, without calling it a retransmission.
func (c *code) onDrop(reasons []int) {
	c.argument(asm.R0, "skb_drop_reason", 0)
	c.block(func(wanted string) {
		for _, reason := range reasons {
			c.emit(asm.JEq.Imm(asm.R0, int32(reason), wanted))
		}
		c.emit(asm.Ja.Label(end))
	})
	c.argument(asm.R0, "sk_buff", 0)
	c.read(asm.R1, asm.R0, "sk_buff.skb_iif")
	c.read(rSubject, asm.R0, "sk_buff.sk")
	c.emit(asm.JNE.Imm(asm.R1, 0, end), asm.JEq.Imm(rSubject, 0, end))
	c.findSocket()
	c.ifNonzero(rRecord, func() { c.increment(rRecord, socketDropped) })
}

// needKnown ends the program unless the tracepoint's socket has a record.
func (c *code) needKnown() {
	c.argument(rSubject, "sock", 0)
	c.findSocket()
	c.emit(asm.JEq.Imm(rRecord, 0, end))
}

// newSocket inserts an unclaimed record for rSubject. It is complete before another CPU can see it.
func (c *code) newSocket() {
	c.emit(asm.FnKtimeGetNs.Call(), put(asm.RFP, stackKey, rSubject), put(asm.RFP, stackValue, asm.R0))
	c.insert(c.tables.live)
	c.ifNonzero(rRecord, func() {
		c.emit(get(asm.R0, rRecord, 0), put(asm.RFP, stackKey+socketKeyFirstSeen, asm.R0))
		c.firstRecord()
		c.insert(c.tables.sockets)
	})
}

// firstRecord fills stackValue.
func (c *code) firstRecord() {
	c.emit(asm.Mov.Imm(asm.R0, 0))
	for offset := int16(0); offset < socketSize; offset += 8 {
		c.emit(put(asm.RFP, stackValue+offset, asm.R0))
	}
	c.set(asm.RFP, stackValue+socketRTTMin, -1)
	for _, counter := range counters {
		c.peek(counter.source)
		c.emit(put(asm.RFP, stackValue+counter.offset+counterFirst, asm.R0), put(asm.RFP, stackValue+counter.offset+counterLast, asm.R0))
	}
	c.read(asm.R0, rSubject, common+"skc_state")
	c.emit(asm.StoreMem(asm.RFP, stackValue+socketFirstState, asm.R0, asm.Word))
	c.emit(asm.FnKtimeGetNs.Call(), put(asm.RFP, stackValue+socketQuietSince, asm.R0))
	c.copyAddresses(asm.RFP, stackValue)
}

// refresh brings the record up to date, at an event that is rare.
func (c *code) refresh() {
	c.copyCounters()
	c.emit(get(asm.R0, rRecord, socketRTTCount))
	c.ifEqual(asm.R0, 0, c.sampleRTT)
	// A socket gets its addresses only after its first change of state, and may lose them after its last.
	c.read(asm.R0, rSubject, common+"skc_dport")
	c.ifNonzero(asm.R0, func() { c.copyAddresses(rRecord, 0) })
}

func (c *code) copyCounters() {
	for _, counter := range counters {
		c.block(func(done string) {
			c.peek(counter.source)
			c.emit(
				get(asm.R1, rRecord, counter.offset+counterLast),
				asm.Sub.Reg32(asm.R0, asm.R1),
				asm.JSLE.Imm32(asm.R0, 0, done), // a disconnect clears the kernel's counter
				asm.Add.Reg(asm.R1, asm.R0),
				put(rRecord, counter.offset+counterLast, asm.R1),
			)
		})
	}
}

func (c *code) sampleRTT() {
	c.peek("tcp_sock.srtt_us")
	c.ifNonzero(asm.R0, func() {
		c.emit(asm.RSh.Imm(asm.R0, 3)) // it is kept in eighths
		c.keep(asm.JLE, rRecord, socketRTTMin, asm.R0)
		c.keep(asm.JGE, rRecord, socketRTTMax, asm.R0)
		c.emit(add(rRecord, socketRTTSum, asm.R0))
		c.increment(rRecord, socketRTTCount)
	})
}

// copyAddresses fills those of the Socket at that offset from dst.
func (c *code) copyAddresses(dst asm.Register, offset int16) {
	port := func(field int16, source string) {
		c.peek(source)
		c.emit(asm.HostTo(asm.BE, asm.R0, asm.Half), asm.StoreMem(dst, offset+field, asm.R0, asm.Half))
	}
	port(socketLocalPort, "inet_sock.inet_sport") // skc_num is cleared before the last change of state
	port(socketRemotePort, common+"skc_dport")

	ip := func(field int16, v4, v6 string) {
		c.block(func(done string) {
			if c.has(v6) { // only with CONFIG_IPV6
				c.read(asm.R0, rSubject, common+"skc_family")
				c.ifEqual(asm.R0, unix.AF_INET6, func() {
					for k := int16(0); k < 16; k += 4 {
						c.emit(asm.LoadMem(asm.R0, rSubject, int16(c.field(v6).Offset)+k, asm.Word), asm.StoreMem(dst, offset+field+k, asm.R0, asm.Word))
					}
					c.emit(asm.Ja.Label(done))
				})
			}
			c.read(asm.R0, rSubject, v4)
			c.emit(
				asm.StoreMem(dst, offset+field+12, asm.R0, asm.Word),
				asm.Mov.Imm32(asm.R0, int32(binary.NativeEndian.Uint32([]byte{0, 0, 0xff, 0xff}))),
				asm.StoreMem(dst, offset+field+8, asm.R0, asm.Word),
			)
		})
	}
	ip(socketLocalIP, common+"skc_rcv_saddr", common+"skc_v6_rcv_saddr")
	ip(socketRemoteIP, common+"skc_daddr", common+"skc_v6_daddr")
}

// recordChange appends the change to the state in rSaved. The socket's lock keeps other writers out.
func (c *code) recordChange() {
	c.emit(asm.FnKtimeGetNs.Call())
	c.argument(asm.R1, "int", 0)
	c.emit(asm.JEq.Reg(asm.R1, rSaved, end), get(asm.R2, rRecord, socketChanged))
	c.block(func(full string) {
		c.emit(
			asm.JGE.Imm(asm.R2, maxChanges, full),
			asm.Mul.Imm(asm.R2, int32(changeSize)), asm.Mov.Reg(asm.R3, rRecord), asm.Add.Reg(asm.R3, asm.R2),
			put(asm.R3, socketChanges+changeAt, asm.R0),
			asm.StoreMem(asm.R3, socketChanges+changeFrom, asm.R1, asm.Word),
			asm.StoreMem(asm.R3, socketChanges+changeTo, rSaved, asm.Word),
		)
		c.increment(rRecord, socketChanged)
		c.emit(asm.Ja.Label(end))
	})
	c.unrecorded()
}
