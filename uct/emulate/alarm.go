package emulate

import (
	"sync"
	"sync/atomic"

	"github.com/weft/weft/uct"
)

// alarm turns a transport's calls of Wake into Arm and EventFD.
type alarm struct {
	wake  func()      // the owner's; may be nil
	rung  atomic.Bool // since the last Progress began
	armed atomic.Bool

	mu       sync.Mutex // keeps ring from a descriptor that is being closed
	event    *event     // nil if the transport has its own
	readable bool
}

func (a *alarm) ring() {
	a.rung.Store(true) // arm stores armed and then loads this, so one of us sees the other
	if a.armed.Load() && a.armed.Swap(false) {
		a.mu.Lock()
		if a.event != nil {
			a.event.set()
			a.readable = true
		}
		a.mu.Unlock()
	}
	if a.wake != nil {
		a.wake()
	}
}

func (a *alarm) clear() {
	if a.rung.Load() {
		a.rung.Store(false)
	}
}

func (a *alarm) arm() error {
	a.mu.Lock()
	if a.readable && a.event != nil {
		a.readable = false
		a.event.reset()
	}
	a.mu.Unlock()
	if a.armed.Store(true); a.rung.Load() {
		return uct.ErrBusy
	}
	return nil
}

// open returns EventFD, or nil where there is none.
func (a *alarm) open() (func() int, error) {
	e, err := newEvent()
	if e == nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.event = e
	return e.descriptor, nil
}

func (a *alarm) close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	e := a.event
	if a.event = nil; e == nil {
		return nil
	}
	return e.close()
}
