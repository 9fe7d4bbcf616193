// Package timeline dates numbered events without reading the clock for each.
//
// Its owner numbers events in rising order, and now and then says which number it has reached.
// Marks are thinned as they age, so a fixed number of them spans years.
package timeline

import (
	"sort"
	"time"
)

const (
	capacity = 512
	// grain is the most by which an age may be too high.
	grain = time.Millisecond
	// Thinning makes an age too low by at most one part in coarseness.
	coarseness = 8
)

// mark says that the events up to serial had happened at that time.
type mark struct {
	serial uint64
	at     time.Duration
}

// Timeline is ready when zero. Times are readings of any one monotonic clock.
type Timeline struct {
	marks   []mark
	reached uint64
}

// Covers reports whether a Mark of serial would add nothing.
func (t *Timeline) Covers(serial uint64) bool { return serial == t.reached }

// Mark records that the events up to serial have happened by now.
func (t *Timeline) Mark(serial uint64, now time.Duration) {
	if t.Covers(serial) {
		return
	}
	t.reached = serial
	if last := len(t.marks) - 1; last >= 0 && now-t.marks[last].at < grain {
		t.marks[last].serial = serial
		return
	}
	if t.marks == nil {
		t.marks = make([]mark, 0, capacity)
	} else if len(t.marks) == capacity {
		t.thin(now)
	}
	t.marks = append(t.marks, mark{serial, now})
}

// thin drops the marks whose events the next can stand for.
func (t *Timeline) thin(now time.Duration) {
	kept, begun := t.marks[:1], t.marks[0].at // the first stays, for nothing bounds its events' ages
	for k := 1; k < len(t.marks); k++ {
		// The events that a mark covers came after the mark before it.
		if k+1 < len(t.marks) && t.marks[k+1].at-begun <= (now-t.marks[k+1].at)/coarseness {
			continue
		}
		kept, begun = append(kept, t.marks[k]), t.marks[k].at
	}
	t.marks = kept
}

// Age returns the time since the first Mark that covered serial, or zero if none has.
func (t *Timeline) Age(serial uint64, now time.Duration) time.Duration {
	k := sort.Search(len(t.marks), func(k int) bool { return t.marks[k].serial >= serial })
	if k == len(t.marks) {
		return 0
	}
	return now - t.marks[k].at
}
