package verify

import (
	"encoding/binary"
	"fmt"

	"github.com/weft/weft/atomics"
)

// Audit verifies remote memory access, of which the target sees no event. It goes in
// rounds. The target's region has a place for each access of a round, since accesses in
// flight are unordered. Before the first round, between rounds and after the last, the
// initiator lets its accesses finish and has the target call Advance.
type Audit struct {
	Run
	Round  int        // accesses in a round
	Put    bool       // they are puts,
	Atomic atomics.Op // or these atomics, or else gets

	inspected int // at the target
}

// An access has two payloads: what its place holds before it, and what it brings.
func before(access int) int  { return 2 * access }
func brought(access int) int { return 2*access + 1 }

// Offset returns the place of an access.
func (a *Audit) Offset(access int) int64 { return int64(access % a.Round * a.Size) }

// Load fills the buffer of a put or get. What a get's is given must not survive.
func (a *Audit) Load(b []byte, access int) { a.Write(b, brought(access)) }

// Instruction returns that of an atomic access. A compare-and-swap succeeds.
func (a *Audit) Instruction(access int) atomics.Instruction {
	return atomics.Instruction{Op: a.Atomic, Width: uint8(a.Size), Value: a.word(brought(access)), Expect: a.word(before(access))}
}

// CheckGet checks what a get has read.
func (a *Audit) CheckGet(b []byte, access int) error { return a.Check(b, before(access)) }

// CheckFetch checks the value that an atomic has fetched.
func (a *Audit) CheckFetch(old uint64, access int) error {
	return Number("the value that an atomic fetched", old, a.word(before(access)))
}

// Advance checks the places of the accesses since its last call, given how many there
// have been in all, and stocks the region for another round.
func (a *Audit) Advance(region []byte, accesses uint64) error {
	if accesses-uint64(a.inspected) > uint64(a.Round) {
		return fmt.Errorf("access %d is not in the round of %d that began at %d", accesses, a.Round, a.inspected)
	}
	for ; a.inspected < int(accesses); a.inspected++ {
		if err := a.inspect(a.place(region, a.inspected), a.inspected); err != nil {
			return err
		}
	}
	for access := a.inspected; access < a.inspected+a.Round; access++ {
		if place := a.place(region, access); a.Atomic != 0 {
			atomics.Instruction{Op: atomics.Swap, Width: uint8(a.Size), Value: a.word(before(access))}.Apply(place)
		} else {
			a.Write(place, before(access))
		}
	}
	return nil
}

func (a *Audit) place(region []byte, access int) []byte { return region[a.Offset(access):][:a.Size] }

func (a *Audit) inspect(place []byte, access int) error {
	switch {
	case a.Put:
		return a.Check(place, brought(access))
	case a.Atomic == 0:
		return a.CheckGet(place, access)
	}
	// This does not use package atomics, which is among what is checked.
	want, got := a.word(brought(access)), uint64(binary.NativeEndian.Uint32(place))
	if a.Atomic == atomics.Add {
		want = a.narrow(want + a.word(before(access)))
	}
	if a.Size == 8 {
		got = binary.NativeEndian.Uint64(place)
	}
	return Number("the word that an atomic left", got, want)
}

func (a *Audit) word(message int) uint64 { return a.narrow(a.first(message)) }

func (a *Audit) narrow(w uint64) uint64 {
	if a.Size == 4 {
		return uint64(uint32(w))
	}
	return w
}
