package probe

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"
)

// Snapshot is what has been recorded from Began to Now.
type Snapshot struct {
	Began, Now uint64
	Exited     bool
	Totals
	Sockets []Socket // the process's own, in no order
}

// Snapshot reads the tables while the recording goes on.
func (p *Probe) Snapshot() (s Snapshot, err error) {
	s.Began = p.began
	if s.Now, err = p.sweep(); err != nil {
		return s, err
	}
	// In this order, a wait that ends meanwhile is left out rather than counted twice.
	var cpus []Totals
	if err := p.tables.totals.Lookup(uint32(0), &cpus); err != nil {
		return s, fmt.Errorf("read the totals: %w", err)
	}
	threads, err := values[uint64, thread](p.tables.threads)
	if err != nil {
		return s, fmt.Errorf("read the threads: %w", err)
	}
	if s.Sockets, err = values[socketKey, Socket](p.tables.sockets); err != nil {
		return s, fmt.Errorf("read the sockets: %w", err)
	}
	s.Sockets = slices.DeleteFunc(s.Sockets, func(socket Socket) bool { return socket.Owned == 0 })

	for _, cpu := range cpus {
		s.Running += cpu.Running
		s.Unrecorded += cpu.Unrecorded
		s.Woken.merge(cpu.Woken)
		s.Preempted.merge(cpu.Preempted)
	}
	// The last thread of a process may be past recognition when it leaves its CPU.
	if s.Exited = p.process.hasExited(); !s.Exited {
		for _, t := range threads {
			s.addUnfinished(t)
		}
	}
	return s, nil
}

// sweep returns the kernel's time, which is not the caller's in a time namespace.
func (p *Probe) sweep() (now uint64, err error) {
	out, err := walk(p.sweeper)
	if err == nil {
		_, err = binary.Decode(out, binary.NativeEndian, &now)
	}
	if err != nil {
		return 0, fmt.Errorf("look for sockets: %w", err)
	}
	return now, nil
}

// addUnfinished counts a thread's present run or wait, which may be its only one.
func (s *Snapshot) addUnfinished(t thread) {
	if t.Since >= s.Now {
		return
	}
	switch spent := s.Now - t.Since; t.Doing {
	case running:
		s.Running += spent
	case woken:
		s.Woken.count(spent)
	case preempted:
		s.Preempted.count(spent)
	}
}

func (w *Waits) count(wait uint64) {
	k, exact := slices.BinarySearch(Bounds[:], time.Duration(wait))
	if !exact {
		k--
	}
	w.Longest = max(w.Longest, wait)
	w.Buckets[k].Count++
	w.Buckets[k].Total += wait
}

func (w *Waits) merge(other Waits) {
	w.Longest = max(w.Longest, other.Longest)
	for k, b := range other.Buckets {
		w.Buckets[k].Count += b.Count
		w.Buckets[k].Total += b.Total
	}
}
