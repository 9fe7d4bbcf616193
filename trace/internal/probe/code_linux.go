package probe

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/weft/weft/trace/internal/kernel"
)

// R0 to R5 are scratch, and no method of code preserves them unless it emits
// no call. The registers that survive calls have the same roles in all programs.
const (
	rContext = asm.R6 // the program's arguments
	rSubject = asm.R7 // the kernel's task or socket
	rRecord  = asm.R8 // its entry in a table
	rSaved   = asm.R9
)

// The stack, by offsets from the frame pointer.
const (
	stackWord  int16 = -8                        // scratch, which no method preserves
	stackKey         = stackWord - socketKeySize // the largest of the keys
	stackValue       = stackKey - socketSize     // the largest of the records
)

// end labels the return of every program.
const end = "end"

// code is a program being assembled. The first thing that it fails to find in
// the kernel sticks in err, so that emitting needs no checks.
type code struct {
	*assembler
	hook         string // the tracepoint or iterator
	instructions asm.Instructions
	labels       int
	err          error
}

func (c *code) emit(instructions ...asm.Instruction) {
	c.instructions = append(c.instructions, instructions...)
}

func (c *code) note(err error) { c.err = cmp.Or(c.err, err) }

// block emits body, which may leave early by jumping to done.
func (c *code) block(body func(done string)) {
	c.labels++
	done := fmt.Sprint("label", c.labels)
	body(done)
	c.emit(asm.Instruction{OpCode: asm.Ja.Op(asm.ImmSource)}.WithSymbol(done)) // a jump by nothing, which the kernel removes
}

// ifEqual emits body, to be run if r holds value.
func (c *code) ifEqual(r asm.Register, value int32, body func()) {
	c.block(func(done string) {
		c.emit(asm.JNE.Imm(r, value, done))
		body()
	})
}

// ifNonzero emits body, to be run unless r is zero or nil.
func (c *code) ifNonzero(r asm.Register, body func()) {
	c.block(func(done string) {
		c.emit(asm.JEq.Imm(r, 0, done))
		body()
	})
}

// has reports whether the kernel has a field that depends on its version or configuration.
func (c *code) has(path string) bool {
	_, err := c.types.Field(path)
	return err == nil
}

func (c *code) field(path string) kernel.Field {
	f, err := c.types.Field(path)
	c.note(err)
	return f
}

// scalar finds a field that fits in a register.
func (c *code) scalar(path string) (offset int16, size asm.Size) {
	f := c.field(path)
	size, ok := map[int]asm.Size{1: asm.Byte, 2: asm.Half, 4: asm.Word, 8: asm.DWord}[f.Size]
	if !ok {
		c.note(fmt.Errorf("this kernel's %s has %d bytes: %w", path, f.Size, errors.ErrUnsupported))
	}
	return int16(f.Offset), size
}

// read loads a field of the kernel's struct at src. Through a nil pointer it loads zero.
func (c *code) read(dst, src asm.Register, path string) {
	offset, size := c.scalar(path)
	c.emit(asm.LoadMem(dst, src, offset, size))
}

// peek loads into R0 a field of a struct that begins with rSubject's, as tcp_sock does
// with sock. It takes a call, since the verifier knows only of the smaller one.
func (c *code) peek(path string) {
	offset, size := c.scalar(path)
	c.onStack(asm.R1, stackWord)
	c.emit(
		asm.Mov.Imm(asm.R2, int32(size.Sizeof())),
		asm.Mov.Reg(asm.R3, rSubject), asm.Add.Imm(asm.R3, int32(offset)),
		asm.FnProbeReadKernel.Call(),
		asm.LoadMem(asm.R0, asm.RFP, stackWord, size),
	)
}

// argument loads the tracepoint's nth argument of a type.
func (c *code) argument(dst asm.Register, typeName string, nth int) {
	position, err := c.types.Argument(c.hook, typeName, nth)
	c.note(err)
	c.emit(get(dst, rContext, int16(8*position)))
}

// get loads 64 bits.
func get(dst, src asm.Register, offset int16) asm.Instruction {
	return asm.LoadMem(dst, src, offset, asm.DWord)
}

// put stores 64 bits.
func put(dst asm.Register, offset int16, src asm.Register) asm.Instruction {
	return asm.StoreMem(dst, offset, src, asm.DWord)
}

// add adds to 64 bits atomically.
func add(dst asm.Register, offset int16, src asm.Register) asm.Instruction {
	return asm.AddAtomic.Mem(dst, src, asm.DWord, offset)
}

// set stores a constant in 64 bits, by way of R5.
func (c *code) set(dst asm.Register, offset int16, value int32) {
	c.emit(asm.Mov.Imm(asm.R5, value), put(dst, offset, asm.R5))
}

// increment counts one atomically, by way of R5.
func (c *code) increment(dst asm.Register, offset int16) {
	c.emit(asm.Mov.Imm(asm.R5, 1), add(dst, offset, asm.R5))
}

// keep stores src over the 64 bits at dst, unless those stand to it as better says. It uses R5.
func (c *code) keep(better asm.JumpOp, dst asm.Register, offset int16, src asm.Register) {
	c.block(func(done string) {
		c.emit(get(asm.R5, dst, offset), better.Reg(asm.R5, src, done), put(dst, offset, src))
	})
}

// onStack points dst into the stack.
func (c *code) onStack(dst asm.Register, offset int16) {
	c.emit(asm.Mov.Reg(dst, asm.RFP), asm.Add.Imm(dst, int32(offset)))
}

// call applies a helper to a table and the key at that place in the stack.
func (c *code) call(helper asm.BuiltinFunc, table *ebpf.Map, key int16) {
	c.onStack(asm.R2, key)
	c.emit(asm.LoadMapPtr(asm.R1, table.FD()), helper.Call())
}

// lookup points rRecord at the entry for stackKey, or makes it nil.
func (c *code) lookup(table *ebpf.Map) {
	c.call(asm.FnMapLookupElem, table, stackKey)
	c.emit(asm.Mov.Reg(rRecord, asm.R0))
}

// insert adds stackValue under stackKey and then does a lookup. If another CPU was first, its entry stands.
func (c *code) insert(table *ebpf.Map) {
	c.onStack(asm.R3, stackValue)
	c.emit(asm.Mov.Imm(asm.R4, int32(ebpf.UpdateNoExist)))
	c.call(asm.FnMapUpdateElem, table, stackKey)
	c.lookup(table)
}

// totals points R0 at this CPU's Totals.
func (c *code) totals() {
	c.set(asm.RFP, stackWord, 0)
	c.call(asm.FnMapLookupElem, c.tables.totals, stackWord)
	c.emit(asm.JEq.Imm(asm.R0, 0, end))
}

// unrecorded counts an event for which there was no room.
func (c *code) unrecorded() {
	c.totals()
	c.increment(asm.R0, totalsUnrecorded)
}

// needRecord counts the event as unrecorded and jumps to full, if rRecord is nil.
func (c *code) needRecord(full string) {
	c.ifEqual(rRecord, 0, func() {
		c.unrecorded()
		c.emit(asm.Ja.Label(full))
	})
}

// output hands the start of stackValue to whoever reads the iterator.
func (c *code) output(size int16) {
	c.read(asm.R1, rContext, "bpf_iter__"+c.hook+".meta")
	c.read(asm.R1, asm.R1, "bpf_iter_meta.seq")
	c.onStack(asm.R2, stackValue)
	c.emit(asm.Mov.Imm(asm.R3, int32(size)), asm.FnSeqWrite.Call())
}
