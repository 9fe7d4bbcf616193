package probe

import "github.com/cilium/ebpf/asm"

// The programs here follow each thread from asleep to woken to running, and from there to asleep
// or preempted. The scheduler's locks put the events of one thread in order.

// onWakeup starts a wait.
func (c *code) onWakeup() {
	c.argument(rSubject, "task_struct", 0)
	c.needTarget(rSubject, end)
	c.thread(end)
	// A thread can be woken before it has got to sleep. It then goes on running, or waiting.
	c.emit(get(asm.R0, rRecord, threadDoing), asm.JNE.Imm(asm.R0, asleep, end))
	c.runnable(rRecord, 0, woken)
}

// onSwitch ends one thread's run, and another's wait.
func (c *code) onSwitch() {
	c.block(c.switchOut)
	c.switchIn()
}

func (c *code) switchOut(done string) {
	c.argument(rSubject, "task_struct", 0)
	c.needTarget(rSubject, done)
	c.thread(done)
	c.emit(get(asm.R0, rRecord, threadDoing))
	c.ifEqual(asm.R0, running, func() {
		c.totals()
		c.spent(asm.R1)
		c.emit(add(asm.R0, totalsRunning, asm.R1))
	})
	c.emit(put(rRecord, threadSince, rSaved))

	// A thread that yields is not called preempted, but stays runnable. One that
	// is preempted on its way to sleep does not look runnable, but is.
	c.block(func(runnable string) {
		c.argument(asm.R0, "_Bool", 0)
		c.emit(asm.JNE.Imm(asm.R0, 0, runnable))
		c.taskState(asm.R0)
		c.emit(asm.JEq.Imm(asm.R0, 0, runnable))
		c.set(rRecord, threadDoing, asleep)
		c.read(asm.R0, rSubject, "task_struct.exit_state")
		c.ifNonzero(asm.R0, func() { c.call(asm.FnMapDeleteElem, c.tables.threads, stackKey) })
		c.emit(asm.Ja.Label(done))
	})
	c.set(rRecord, threadDoing, preempted)
}

func (c *code) switchIn() {
	c.argument(rSubject, "task_struct", 1)
	c.needTarget(rSubject, end)
	c.thread(end)
	c.totals()
	c.spent(asm.R1)
	c.emit(get(asm.R2, rRecord, threadDoing), put(rRecord, threadSince, rSaved))
	c.set(rRecord, threadDoing, running)
	c.ifEqual(asm.R2, woken, func() { c.countWait(totalsWoken) })
	c.ifEqual(asm.R2, preempted, func() { c.countWait(totalsPreempted) })
}

// seedThreads is an iterator over tasks. It finds the threads that may never cause an
// event: those that spin on a CPU of their own, and those that get none at all.
func (c *code) seedThreads() {
	c.read(rSubject, rContext, "bpf_iter__task.task")
	c.emit(asm.JEq.Imm(rSubject, 0, end))
	c.needTarget(rSubject, end)
	c.taskState(asm.R0)
	c.emit(asm.JNE.Imm(asm.R0, 0, end), asm.FnKtimeGetNs.Call(), asm.Mov.Reg(rSaved, asm.R0), put(asm.RFP, stackKey, rSubject))
	// This holds no lock, but a thread that has moved on has an entry already.
	c.runnable(asm.RFP, stackValue, preempted)
	c.insert(c.tables.threads)
	c.needRecord(end)
}

// thread finds or makes the record of rSubject, and puts the time in rSaved.
func (c *code) thread(full string) {
	c.emit(asm.FnKtimeGetNs.Call(), asm.Mov.Reg(rSaved, asm.R0), put(asm.RFP, stackKey, rSubject))
	c.lookup(c.tables.threads)
	c.ifEqual(rRecord, 0, func() {
		c.set(asm.RFP, stackValue+threadDoing, asleep)
		c.emit(put(asm.RFP, stackValue+threadSince, rSaved))
		c.insert(c.tables.threads)
		c.needRecord(full)
	})
}

// runnable writes a record which says that, from rSaved on, rSubject runs or waits in that way.
func (c *code) runnable(dst asm.Register, offset int16, waiting int32) {
	c.read(asm.R0, rSubject, "task_struct.on_cpu")
	c.emit(asm.Mov.Imm(asm.R1, waiting))
	c.ifNonzero(asm.R0, func() { c.emit(asm.Mov.Imm(asm.R1, running)) })
	c.emit(put(dst, offset+threadSince, rSaved), put(dst, offset+threadDoing, asm.R1))
}

// taskState loads zero if rSubject is runnable.
func (c *code) taskState(dst asm.Register) {
	path := "task_struct.__state"
	if !c.has(path) {
		path = "task_struct.state" // before Linux 5.14
	}
	c.read(dst, rSubject, path)
}

// spent loads the time from the record's Since to rSaved. The clocks of two CPUs can differ a little.
func (c *code) spent(dst asm.Register) {
	c.block(func(done string) {
		c.emit(
			get(asm.R5, rRecord, threadSince), asm.Mov.Reg(dst, rSaved), asm.Sub.Reg(dst, asm.R5),
			asm.JSGE.Imm(dst, 0, done), asm.Mov.Imm(dst, 0),
		)
	})
}

// countWait adds a wait of R1 to the Waits at that offset from R0.
func (c *code) countWait(waits int16) {
	c.keep(asm.JGE, asm.R0, waits+waitsLongest, asm.R1)
	c.block(func(counted string) {
		for k := range Bounds {
			c.block(func(longer string) {
				if k+1 < len(Bounds) {
					c.emit(asm.JGE.Imm(asm.R1, int32(Bounds[k+1]), longer))
				}
				bucket := waits + waitsBuckets + int16(k)*bucketSize
				c.increment(asm.R0, bucket+bucketCount)
				c.emit(add(asm.R0, bucket+bucketTotal, asm.R1))
				if k+1 < len(Bounds) {
					c.emit(asm.Ja.Label(counted))
				}
			})
		}
	})
}
