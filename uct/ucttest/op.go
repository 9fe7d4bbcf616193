package ucttest

import (
	"errors"

	"github.com/weft/weft/uct"
)

const (
	ruleOnce      = "the completion of an operation in progress fires exactly once"
	ruleUntouched = "an operation that does not return ErrInProgress leaves its completion untouched"
	ruleBare      = "ErrNoResource and ErrInProgress are returned bare"
)

// op follows one operation, and holds it to the rules for completions.
type op struct {
	done uct.Completion
	name string
	node *node
	end  *end // nil for an operation of the interface

	// then, if set, runs at the very moment when the operation is over.
	then func(err error)

	started bool // it returned ErrInProgress
	over    bool
	err     error
}

// call is one use of an entry.
type call func(done *uct.Completion) error

func (n *node) newOp(name string) *op {
	o := &op{name: name, node: n}
	o.done = uct.Completion{Count: 1, Func: o.fire}
	n.t.ops = append(n.t.ops, o)
	return o
}

func (e *end) newOp(name string) *op {
	o := e.node.newOp(name)
	o.end = e
	return o
}

// try makes the call once, and reports whether it was not refused.
func (o *op) try(c call) bool {
	t := o.node.t
	t.beats.Add(1)
	err := c(&o.done)
	if err != nil || o.name != amShort.entry {
		o.node.asleep = false // any other call may undo Arm
	}
	switch {
	case err == uct.ErrInProgress:
		if o.started = true; o.over {
			t.breach(ruleUpcalls, "the completion of %s fired before the call returned", o.name)
		} else if o.end != nil {
			o.end.unfinished++
		}
		return true
	case err == uct.ErrNoResource:
	case errors.Is(err, uct.ErrNoResource) || errors.Is(err, uct.ErrInProgress):
		t.breach(ruleBare, "%s gave %s", o.name, describe(err))
	default:
		o.finish(err)
	}
	o.audit()
	return o.over
}

// start makes the call, and progress, until it is not refused.
func (o *op) start(c call) *op {
	if !o.try(c) {
		o.node.t.await("room for "+o.name, func() bool { return o.try(c) })
	}
	return o
}

func (o *op) fire(err error) {
	switch o.node.finished(o.name); {
	case o.over && o.started:
		o.node.t.breach(ruleOnce, "that of %s fired twice", o.name)
	case o.over:
		o.node.t.breach(ruleUntouched, "that of %s fired", o.name)
	default:
		if o.started && o.end != nil {
			o.end.unfinished--
		}
		o.finish(err)
	}
}

func (o *op) finish(err error) {
	if o.over, o.err = true, err; o.then != nil {
		o.then(err)
	}
}

// audit checks the completion of an operation that is not in progress. A second
// Done shows only in the count.
func (o *op) audit() {
	switch t, count := o.node.t, o.done.Count; {
	case !o.started && (count != 1 || o.done.Err != nil):
		t.breach(ruleUntouched, "that of %s has Count %d, from 1, and %s", o.name, count, describe(o.done.Err))
	case o.started && !o.over:
		t.breach(ruleOnce, "that of %s never fired", o.name)
	case o.started && count != 0:
		t.breach(ruleOnce, "that of %s fired twice or more: its Count is %d", o.name, count)
	}
}

// wait returns the operation's result.
func (o *op) wait() error {
	if !o.over {
		o.node.t.await("the completion of "+o.name, func() bool { return o.over })
	}
	return o.err
}

// succeeds waits for the operations, none of which may fail.
func succeeds(ops ...*op) {
	for _, o := range ops {
		o.node.t.ok(o.wait(), o.name)
	}
}

// do carries out a call that takes no completion, and returns its result.
func (e *end) do(name string, entry func() error) error {
	return e.newOp(name).start(func(*uct.Completion) error { return entry() }).wait()
}

// A bare table may lack Flush and Fence only if its remote accesses need neither.

func (e *end) flush() error {
	if e.Flush == nil {
		return nil
	}
	return e.newOp("Flush").start(e.Flush).wait()
}

func (e *end) fence() {
	if e.Fence != nil {
		e.t.ok(e.do("Fence", e.Fence), "Fence")
	}
}
