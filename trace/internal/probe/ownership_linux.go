package probe

import (
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"
)

// The kernel does not know whose a socket is, and most of TCP runs in interrupts, on top of any
// task. The code here claims a socket for the target on evidence alone: the target has a
// descriptor for it, or is in a system call that dials, reads, writes or closes it.

const (
	common = "sock.__sk_common."
	// bothShut is the sk_shutdown of a socket that is being closed.
	bothShut = 3
)

// sweepSockets is an iterator over open files. It claims the target's sockets and
// brings their records up to date. Its output is the time at which it finished.
func (c *code) sweepSockets() {
	c.read(asm.R0, rContext, "bpf_iter__task_file.task")
	c.ifEqual(asm.R0, 0, func() {
		c.emit(asm.FnKtimeGetNs.Call(), put(asm.RFP, stackValue, asm.R0))
		c.output(8)
		c.emit(asm.Ja.Label(end))
	})
	c.needTarget(asm.R0, end)
	c.read(asm.R1, rContext, "bpf_iter__task_file.file")
	c.emit(asm.JEq.Imm(asm.R1, 0, end), asm.FnSockFromFile.Call(), asm.JEq.Imm(asm.R0, 0, end))
	c.read(rSubject, asm.R0, "socket.sk")
	c.emit(asm.JEq.Imm(rSubject, 0, end))
	c.needStream()
	c.read(asm.R0, rSubject, common+"skc_state")
	c.ifEqual(asm.R0, unix.BPF_TCP_LISTEN, c.notePort)
	c.needTCP()
	c.findSocket()
	c.ifEqual(rRecord, 0, func() { // one that is closed is over, or about to be dialed
		c.read(asm.R0, rSubject, common+"skc_state")
		c.emit(asm.JEq.Imm(asm.R0, unix.BPF_TCP_CLOSE, end))
	})
	c.claim()
	c.refresh()
}

// onUse claims a socket that the target reads or writes.
func (c *code) onUse() {
	c.needCaller(end)
	c.argument(rSubject, "sock", 0)
	c.needStream()
	c.needTCP()
	c.claim()
}

// onState claims a socket that the target dials or closes, and records the changes of all that have records.
func (c *code) onState() {
	c.argument(rSubject, "sock", 0)
	c.needStream()
	c.argument(rSaved, "int", 1)
	c.ifEqual(rSaved, unix.BPF_TCP_LISTEN, func() {
		c.needCaller(end)
		c.notePort()
	})
	c.needTCP()
	// A new connection starts afresh, even if its socket is used again or the end of the last at this address was missed.
	c.ifEqual(rSaved, unix.BPF_TCP_SYN_SENT, c.forget)
	c.argument(asm.R0, "int", 0)
	c.ifEqual(asm.R0, unix.BPF_TCP_LISTEN, func() {
		c.forget()
		c.ifEqual(rSaved, unix.BPF_TCP_SYN_RECV, c.expect)
	})
	c.block(func(found string) {
		c.block(func(other string) {
			c.needSystemCall(other)
			c.needCaller(other)
			c.claim()
			c.emit(asm.Ja.Label(found))
		})
		c.findSocket()
		c.emit(asm.JEq.Imm(rRecord, 0, end))
	})
	c.refresh()
	c.recordChange()
}

// onDestroy runs before the kernel frees a socket.
func (c *code) onDestroy() {
	c.argument(rSubject, "sock", 0)
	c.forget()
}

// needSystemCall jumps to other unless the change to the state in rSaved
// is one that only connect, shutdown or close can make.
func (c *code) needSystemCall(other string) {
	c.block(func(yes string) {
		c.emit(asm.JEq.Imm(rSaved, unix.BPF_TCP_SYN_SENT, yes))
		c.argument(asm.R0, "int", 0)
		c.block(func(open string) {
			c.emit(asm.JEq.Imm(asm.R0, unix.BPF_TCP_ESTABLISHED, open), asm.JNE.Imm(asm.R0, unix.BPF_TCP_CLOSE_WAIT, other))
		})
		c.emit(
			asm.JEq.Imm(rSaved, unix.BPF_TCP_FIN_WAIT1, yes),
			asm.JEq.Imm(rSaved, unix.BPF_TCP_LAST_ACK, yes),
			asm.JNE.Imm(rSaved, unix.BPF_TCP_CLOSE, other),
		)
		// A close that resets shuts the socket first. A peer's reset or a timeout does so afterwards.
		c.read(asm.R0, rSubject, "sock.sk_shutdown")
		c.emit(asm.JNE.Imm(asm.R0, bothShut, other))
	})
}

// needStream ends the program unless rSubject is an Internet stream socket. That admits
// listeners of multipath TCP, which Go makes by default and which accept plain TCP too.
func (c *code) needStream() {
	c.read(asm.R0, rSubject, common+"skc_family")
	c.block(func(internet string) {
		c.emit(asm.JEq.Imm(asm.R0, unix.AF_INET, internet), asm.JNE.Imm(asm.R0, unix.AF_INET6, end))
	})
	c.read(asm.R0, rSubject, "sock.sk_type")
	c.emit(asm.JNE.Imm(asm.R0, unix.SOCK_STREAM, end))
}

// needTCP ends the program unless the stream socket rSubject is a struct tcp_sock.
func (c *code) needTCP() {
	c.read(asm.R0, rSubject, "sock.sk_protocol")
	c.emit(asm.JNE.Imm(asm.R0, unix.IPPROTO_TCP, end))
}

// findSocket is a lookup of rSubject.
func (c *code) findSocket() {
	c.emit(put(asm.RFP, stackKey, rSubject))
	c.lookup(c.tables.live)
	c.ifNonzero(rRecord, func() {
		c.emit(get(asm.R0, rRecord, 0), put(asm.RFP, stackKey+socketKeyFirstSeen, asm.R0))
		c.lookup(c.tables.sockets)
	})
}

// forget parts the address rSubject from its record, which stays only if it is the target's.
func (c *code) forget() {
	c.findSocket()
	c.ifNonzero(rRecord, func() {
		c.emit(get(asm.R0, rRecord, socketOwned))
		c.ifEqual(asm.R0, 0, func() { c.call(asm.FnMapDeleteElem, c.tables.sockets, stackKey) })
	})
	c.call(asm.FnMapDeleteElem, c.tables.live, stackKey)
}

// claim marks the record of rSubject as the target's, making it if need be. It ends the program if there can be none.
func (c *code) claim() {
	c.findSocket()
	c.ifEqual(rRecord, 0, func() {
		c.read(asm.R0, rSubject, common+"skc_dport")
		c.emit(asm.JEq.Imm(asm.R0, 0, end))
		// The kernel uses sockets of its own in the target's system calls, as for a network file system.
		c.read(asm.R0, rSubject, "sock.sk_socket")
		c.emit(asm.JEq.Imm(asm.R0, 0, end))
		c.read(asm.R0, asm.R0, "socket.file")
		c.emit(asm.JEq.Imm(asm.R0, 0, end))
		c.newSocket()
		c.needRecord(end)
	})
	c.set(rRecord, socketOwned, 1)
}

// expect makes an unclaimed record for a connection that arrives at one of the
// target's ports, so that its beginning is known if the target accepts it.
func (c *code) expect() {
	c.portKey()
	c.lookup(c.tables.ports)
	c.ifNonzero(rRecord, c.newSocket)
}

// notePort remembers where rSubject listens, and ends the program.
func (c *code) notePort() {
	c.portKey()
	c.set(asm.RFP, stackValue, 0)
	c.insert(c.tables.ports)
	c.needRecord(end)
	c.emit(asm.Ja.Label(end))
}

func (c *code) portKey() {
	c.emit(asm.Mov.Imm(asm.R0, 0))
	if path := common + "skc_net.net"; c.has(path) { // only with CONFIG_NET_NS
		c.read(asm.R0, rSubject, path)
	}
	c.read(asm.R1, rSubject, common+"skc_num")
	c.emit(put(asm.RFP, stackKey, asm.R0), put(asm.RFP, stackKey+8, asm.R1))
}
