package probe

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/trace/internal/kernel"
)

// assembler holds what programs are made to fit.
type assembler struct {
	types  *kernel.Types
	target identity
	tables tables
}

// load assembles a program for a hook. The caller closes it.
func (a *assembler) load(kind ebpf.AttachType, hook string, body func(*code)) (*ebpf.Program, error) {
	c := &code{assembler: a, hook: hook}
	c.emit(asm.Mov.Reg(rContext, asm.R1))
	body(c)
	c.emit(asm.Mov.Imm(asm.R0, 0).WithSymbol(end), asm.Return())
	if c.err != nil {
		return nil, c.err
	}
	// Only a collection can use the types that are decoded already.
	loaded, err := ebpf.NewCollectionWithOptions(&ebpf.CollectionSpec{Programs: map[string]*ebpf.ProgramSpec{hook: {
		Name:         "weft_" + hook,
		Type:         ebpf.Tracing,
		AttachType:   kind,
		AttachTo:     hook,
		Instructions: c.instructions,
		License:      "Dual MIT/GPL", // the kernel shows its structs only to programs that are compatible with the GPL
	}}}, ebpf.CollectionOptions{Cache: a.types.Cache})
	if err != nil {
		return nil, err
	}
	return loaded.Programs[hook], nil
}

// tracepoint runs body at each event, until the link is closed.
func (a *assembler) tracepoint(name string, body func(*code)) (link.Link, error) {
	program, err := a.load(ebpf.AttachTraceRawTp, name, body)
	if err != nil {
		return nil, err
	}
	defer program.Close() // the link holds it
	l, err := link.AttachTracing(link.TracingOptions{Program: program})
	if err != nil {
		return nil, fmt.Errorf("attach to %s: %w", name, err)
	}
	return l, nil
}

// iterator prepares body for walk.
func (a *assembler) iterator(name string, body func(*code)) (*link.Iter, error) {
	program, err := a.load(ebpf.AttachTraceIter, name, body)
	if err != nil {
		return nil, err
	}
	defer program.Close() // the link holds it
	return link.AttachIter(link.IterOptions{Program: program})
}

// walk runs an iterator's program on each object in the caller's PID namespace
// and those below it, then once on nil. It returns the output.
func walk(iterator *link.Iter) ([]byte, error) {
	r, err := iterator.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	var out bytes.Buffer
	for {
		// The kernel pauses with EAGAIN after a million objects without output.
		if _, err := io.Copy(&out, r); !errors.Is(err, unix.EAGAIN) {
			return out.Bytes(), err
		}
	}
}
