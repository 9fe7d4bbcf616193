package probe

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// maxPIDLevel is how deep PID namespaces nest.
const maxPIDLevel = 32

// find sets the target to the process that has a thread with this id in the caller's PID
// namespace. It asks the kernel, because /proc may belong to another namespace.
// The target's Handle is good until the result is closed.
func (a *assembler) find(id int) (*process, error) {
	if id <= 0 || id > math.MaxInt32 {
		return nil, unix.ESRCH
	}
	tasks, err := a.iterator("task", func(c *code) { c.identify(int32(id)) })
	if err != nil {
		return nil, err
	}
	defer tasks.Close()
	first, err := identityFrom(tasks)
	if err != nil {
		return nil, err
	}
	p, err := openProcess(int(first.PID))
	if err != nil {
		return nil, err
	}
	// The number may have passed to another process meanwhile, but it cannot while this one lives.
	if a.target, err = identityFrom(tasks); err == nil && (a.target.PID != first.PID || p.hasExited()) {
		err = fmt.Errorf("it has exited: %w", unix.ESRCH)
	}
	if err != nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

func identityFrom(tasks *link.Iter) (found identity, err error) {
	out, err := walk(tasks)
	if err != nil {
		return found, err
	}
	if len(out) == 0 {
		return found, unix.ESRCH
	}
	_, err = binary.Decode(out, binary.NativeEndian, &found)
	return found, err
}

// identify is an iterator over tasks, which outputs the identity of thread id's process.
func (c *code) identify(id int32) {
	c.read(rSubject, rContext, "bpf_iter__task.task")
	c.emit(asm.JEq.Imm(rSubject, 0, end))

	// A struct pid has a number for each level of namespace. rSaved becomes the offset of the caller's.
	c.emit(asm.FnGetCurrentTaskBtf.Call())
	c.read(rSaved, asm.R0, "task_struct.thread_pid")
	c.read(rSaved, rSaved, "pid.level")
	c.emit(
		asm.JGT.Imm(rSaved, maxPIDLevel, end),
		asm.Mul.Imm(rSaved, int32(c.field("upid").Size)),
		asm.Add.Imm(rSaved, int32(c.field("pid.numbers").Offset+c.field("upid.nr").Offset)),
	)
	fetch := func(field int16, size int32) { // from R3
		c.onStack(asm.R1, stackValue+field)
		c.emit(asm.Mov.Imm(asm.R2, size), asm.FnProbeReadKernel.Call())
	}

	c.read(asm.R3, rSubject, "task_struct.thread_pid")
	c.emit(asm.Add.Reg(asm.R3, rSaved))
	fetch(identityPID, 4)
	c.emit(asm.LoadMem(asm.R0, asm.RFP, stackValue+identityPID, asm.Word), asm.JNE.Imm(asm.R0, id, end))

	c.handle(asm.R3, rSubject)
	c.emit(put(asm.RFP, stackValue+identityHandle, asm.R3), asm.Add.Reg(asm.R3, rSaved))
	fetch(identityPID, 4)
	c.read(asm.R0, rSubject, "task_struct.tgid")
	c.emit(asm.StoreMem(asm.RFP, stackValue+identityGlobalPID, asm.R0, asm.Word))
	c.read(asm.R3, rSubject, "task_struct.group_leader")
	c.emit(asm.Add.Imm(asm.R3, int32(c.field("task_struct.comm").Offset)))
	fetch(identityName, int32(len(identity{}.Name)))
	c.output(identitySize)
}

// handle loads the address of the struct pid of a task's process.
func (c *code) handle(dst, task asm.Register) {
	index, err := c.types.Constant("pid_type", "PIDTYPE_TGID")
	c.note(err)
	c.read(dst, task, "task_struct.signal")
	c.emit(get(dst, dst, int16(c.field("signal_struct.pids").Offset+8*index)))
}

// needTarget jumps to other unless the task is one of the target's threads. It uses R1 and R2.
func (c *code) needTarget(task asm.Register, other string) {
	c.read(asm.R1, task, "task_struct.tgid")
	c.emit(asm.JNE.Imm(asm.R1, int32(c.target.GlobalPID), other))
	c.handle(asm.R1, task)
	c.emit(asm.LoadImm(asm.R2, int64(c.target.Handle), asm.DWord), asm.JNE.Reg(asm.R1, asm.R2, other))
}

// needCaller is needTarget for the task on this CPU. That says
// nothing about an event that can happen in an interrupt.
func (c *code) needCaller(other string) {
	c.emit(asm.FnGetCurrentTaskBtf.Call())
	c.needTarget(asm.R0, other)
}
