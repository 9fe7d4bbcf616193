package uct

// Completion follows one or more operations that returned ErrInProgress. An
// operation that returns anything else leaves it untouched. A nil *Completion
// is allowed wherever one is taken, and reports nothing.
type Completion struct {
	// Func is called when Count reaches zero, with the first error.
	Func func(err error)
	// Count is the number of operations outstanding. The caller maintains it
	// upwards; Done counts it down.
	Count int
	// Err is the first error so far.
	Err error
}

// Done is what a transport calls, once, when an operation has finished.
func (c *Completion) Done(err error) {
	if c == nil {
		return
	}
	if c.Err == nil {
		c.Err = err
	}
	if c.Count--; c.Count == 0 {
		c.Func(c.Err)
	}
}
