//go:build !linux

package uctperf

import (
	"time"

	"github.com/weft/weft/uct"
)

// sleeper waits for Wake, since no interface has a descriptor here.
type sleeper struct {
	woken chan struct{}
	timer *time.Timer
}

func newSleeper() (*sleeper, error) {
	return &sleeper{woken: make(chan struct{}, 1), timer: time.NewTimer(maxSleep)}, nil
}

func (s *sleeper) wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

// sleep may also return without cause, and does after maxSleep.
func (s *sleeper) sleep(*uct.IfaceOps) {
	s.timer.Reset(maxSleep)
	select {
	case <-s.woken:
	case <-s.timer.C:
	}
}

func (*sleeper) close() error { return nil }
