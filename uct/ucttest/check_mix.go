package ucttest

var mixTests = []test{{name: "mix/random", run: testMix,
	rule: "any mix of operations has the effect that it has on a model, given the order that Fence and Flush promise"}}

func testMix(t *trial) {
	const slots, slotSize = 32, 4 << 10
	count := t.count(10_000)
	a, b := t.pair()
	type slot struct {
		w      *window
		offset int
	}
	type side struct {
		from, to *end
		windows  []*window
		touched  map[slot]bool // since the last Fence or Flush
		messages []message
		receives []func()
	}
	sides := []*side{{from: a, to: b}, {from: b, to: a}}
	for _, s := range sides {
		s.windows, s.touched = s.from.windowsIfAny(s.to, slots*slotSize), make(map[slot]bool)
	}
	// claim returns a slot whose earlier accesses are ordered before the next.
	claim := func(s *side) slot {
		at := slot{pick(t, s.windows), slotSize * t.rng.IntN(slots)}
		if s.touched[at] {
			if clear(s.touched); t.rng.IntN(4) > 0 {
				s.from.fence()
			} else {
				t.ok(s.from.flush(), "Flush")
			}
		}
		s.touched[at] = true
		return at
	}

	var ops []*op
	layouts := t.offered(everyLayout)
	for issued := 0; issued < count; {
		s, l := pick(t, sides), pick(t, layouts)
		e := s.from
		size := t.size(min(e.most(l), slotSize))
		switch fetch := t.rng.IntN(2) == 0; {
		case t.rng.IntN(6) == 0 && len(s.windows) > 0 && (fetch && e.AtomicFetch != nil || !fetch && e.AtomicPost != nil):
			at := claim(s)
			if o := e.atomic(fetch, pick(t, operations), pick(t, []uint8{4, 8}), at.w, at.w.word(at.offset)); o != nil {
				ops = append(ops, o)
			}
		case l.is("AM"):
			s.messages = append(s.messages, e.send(l, size))
		case l.is("Tag"):
			x := t.tagArgs(l, size)
			r := s.to.node.post(x.header, 0, size)
			ops = append(ops, e.issue(l, x, nil))
			s.receives = append(s.receives, func() { r.gets(s.to, l, x) })
		case len(s.windows) == 0:
			continue
		case l.is("Put"):
			at := claim(s)
			ops = append(ops, e.put(l, at.w, at.offset+t.rng.IntN(slotSize-size+1), size, nil))
		default:
			at := claim(s)
			ops = append(ops, e.get(l, at.w, at.offset+t.rng.IntN(slotSize-size+1), size))
		}
		if issued++; t.rng.IntN(16) == 0 {
			t.idler.reset()
			t.step()
		}
	}
	succeeds(ops...)
	for _, s := range sides {
		t.ok(s.from.flush(), "Flush")
		s.to.receives(s.messages...)
		for _, check := range s.receives {
			check()
		}
		for _, w := range s.windows {
			w.verify()
		}
	}
}
