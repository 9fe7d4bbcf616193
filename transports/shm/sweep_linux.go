package shm

import (
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/internal/list"
)

// sweepEvery is how long an outgoing bulk area keeps its pages unused, or up to twice that.
// Getting them all again costs about a thousandth as much.
const sweepEvery = 2 * time.Second

// States of an endpoint's outgoing bulk area. The owner makes each change that does not name
// the sweeper's goroutine.
const (
	bulkEmpty     uint32 = iota
	bulkBusy             // used since the last sweep
	bulkResting          // not used since
	bulkOffered          // the goroutine may take it
	bulkReleasing        // the goroutine has, and will make it empty
	bulkOrphaned         // and has to unmap the segment, whose endpoint has closed
)

// bulkPages is an endpoint's part in the sweeping.
type bulkPages struct {
	bulk    atomic.Uint32 // changes that race with the goroutine's are compare-and-swaps
	inSwept list.Link[endpoint]
}

// sweeper gives the memory of idle bulk areas back to the system. That is left to a goroutine,
// because it needs a lock on the segment's file, which the peer can hold as long as it likes.
type sweeper struct {
	swept list.List[endpoint] // the busy and the resting; the timer runs while there are any
	timer *time.Timer
	due   atomic.Bool
	idle  chan struct{} // closed when the latest goroutine has ended
}

// holdBulk precedes each use of the bulk area. False means that the pages are being released.
func (e *endpoint) holdBulk() bool { return e.bulk.Load() == bulkBusy || e.regainBulk() }

func (e *endpoint) releasing() bool { return e.bulk.Load() == bulkReleasing }

func (e *endpoint) regainBulk() bool {
	if state := e.bulk.Load(); state == bulkReleasing || !e.bulk.CompareAndSwap(state, bulkBusy) {
		return false
	}
	s := &e.iface.sweeper
	if s.swept.Len() == 0 {
		e.iface.scheduleSweep()
	}
	s.swept.PushBack(&e.inSwept, e)
	return true
}

func (i *iface) scheduleSweep() {
	s := &i.sweeper
	if s.timer != nil {
		s.timer.Reset(sweepEvery)
		return
	}
	s.timer = time.AfterFunc(sweepEvery, func() {
		s.due.Store(true) // pairs with the Load in progress
		i.params.Wake()
	})
}

// offer is the bulk area of an endpoint.
type offer struct {
	*endpoint
	area []byte
}

func (i *iface) sweep() {
	s := &i.sweeper
	s.due.Store(false)
	var offers []offer
	var next *endpoint
	for e := s.swept.Front(); e != nil; e = next {
		next = e.inSwept.Next()
		if e.bulk.Swap(bulkResting) == bulkResting && e.out.Drained() && s.rests() {
			s.swept.Remove(&e.inSwept)
			e.bulk.Store(bulkOffered)
			offers = append(offers, offer{e, e.out.Vacate()})
		}
	}
	if len(offers) > 0 {
		s.idle = make(chan struct{})
		go releaseAll(offers, s.idle)
	}
	if s.swept.Len() > 0 {
		i.scheduleSweep()
	}
}

// rests reports whether no goroutine is at work.
func (s *sweeper) rests() bool {
	select {
	case <-s.idle:
		return true
	default:
		return s.idle == nil
	}
}

func releaseAll(offers []offer, done chan<- struct{}) {
	label.SHM.Take()
	defer close(done)
	for _, o := range offers {
		if o.bulk.CompareAndSwap(bulkOffered, bulkReleasing) {
			_ = unix.Madvise(wholePages(o.area), unix.MADV_REMOVE) // at worst the pages stay
			if o.bulk.Swap(bulkEmpty) == bulkOrphaned {
				o.segment.unmap()
			} else {
				o.iface.params.Wake() // a send may have been refused meanwhile
			}
		}
	}
}

func wholePages(b []byte) []byte {
	mask := os.Getpagesize() - 1
	b = b[-int(uintptr(unsafe.Pointer(&b[0])))&mask:]
	return b[:len(b)&^mask]
}

// dropSegment unmaps the segment of a closed endpoint, or leaves that to the goroutine.
func (e *endpoint) dropSegment() {
	e.iface.sweeper.swept.Remove(&e.inSwept)
	if e.bulk.Swap(bulkOrphaned) != bulkReleasing {
		e.segment.unmap()
	}
}

// stop follows the closing of every endpoint.
func (s *sweeper) stop() {
	if s.timer != nil {
		s.timer.Stop()
	}
	if !s.rests() {
		select {
		case <-s.idle:
		case <-time.After(janitorGrace):
		}
	}
}
