package ucttest

import (
	"bytes"
	"slices"
	"strings"

	"github.com/weft/weft/am"
	"github.com/weft/weft/uct"
)

const rulePack = "pack gets a buffer of the Bcopy limit, once, and is not called if the operation is refused"

// layout is an entry that moves data, so that one test can serve them all.
type layout struct {
	entry string
	limit func(*uct.IfaceAttr) int
	call  func(e *end, x *args, done *uct.Completion) error
}

var (
	amShort = layout{"AMShort", func(a *uct.IfaceAttr) int { return a.AM.Short },
		func(e *end, x *args, _ *uct.Completion) error { return e.AMShort(x.id, x.header, x.data) }}
	amShortIov = layout{"AMShortIov", amShort.limit,
		func(e *end, x *args, _ *uct.Completion) error { return e.AMShortIov(x.id, x.header, x.pieces) }}
	amBcopy = layout{"AMBcopy", func(a *uct.IfaceAttr) int { return a.AM.Bcopy },
		func(e *end, x *args, _ *uct.Completion) error { return e.AMBcopy(x.id, x.header, x.pack) }}
	amZcopy = layout{"AMZcopy", func(a *uct.IfaceAttr) int { return a.AM.Zcopy },
		func(e *end, x *args, done *uct.Completion) error { return e.AMZcopy(x.id, x.header, x.iov, done) }}

	putShort = layout{"PutShort", func(a *uct.IfaceAttr) int { return a.Put.Short },
		func(e *end, x *args, _ *uct.Completion) error { return e.PutShort(x.data, x.at) }}
	putBcopy = layout{"PutBcopy", func(a *uct.IfaceAttr) int { return a.Put.Bcopy },
		func(e *end, x *args, _ *uct.Completion) error { return e.PutBcopy(x.pack, x.at) }}
	putZcopy = layout{"PutZcopy", func(a *uct.IfaceAttr) int { return a.Put.Zcopy },
		func(e *end, x *args, done *uct.Completion) error { return e.PutZcopy(x.iov, x.at, done) }}

	getShort = layout{"GetShort", func(a *uct.IfaceAttr) int { return a.Get.Short },
		func(e *end, x *args, done *uct.Completion) error { return e.GetShort(x.data, x.at, done) }}
	getBcopy = layout{"GetBcopy", func(a *uct.IfaceAttr) int { return a.Get.Bcopy },
		func(e *end, x *args, done *uct.Completion) error {
			return e.GetBcopy(x.unpack, len(x.data), x.at, done)
		}}
	getZcopy = layout{"GetZcopy", func(a *uct.IfaceAttr) int { return a.Get.Zcopy },
		func(e *end, x *args, done *uct.Completion) error { return e.GetZcopy(x.iov, x.at, done) }}

	tagShort = layout{"TagShort", func(a *uct.IfaceAttr) int { return a.Tag.Short },
		func(e *end, x *args, _ *uct.Completion) error { return e.TagShort(x.header, x.data) }}
	tagBcopy = layout{"TagBcopy", func(a *uct.IfaceAttr) int { return a.Tag.Bcopy },
		func(e *end, x *args, _ *uct.Completion) error { return e.TagBcopy(x.header, x.immediate, x.pack) }}
	tagZcopy = layout{"TagZcopy", func(a *uct.IfaceAttr) int { return a.Tag.Zcopy },
		func(e *end, x *args, done *uct.Completion) error {
			return e.TagZcopy(x.header, x.immediate, x.iov, done)
		}}
	tagRendezvous = layout{"TagRendezvous", func(*uct.IfaceAttr) int { return maxSize },
		func(e *end, x *args, done *uct.Completion) error {
			return e.TagRendezvous(x.header, x.preface, x.iov, done)
		}}

	amLayouts   = []layout{amShort, amShortIov, amBcopy, amZcopy}
	putLayouts  = []layout{putShort, putBcopy, putZcopy}
	getLayouts  = []layout{getShort, getBcopy, getZcopy}
	tagLayouts  = []layout{tagShort, tagBcopy, tagZcopy}
	everyLayout = slices.Concat(amLayouts, putLayouts, getLayouts, tagLayouts, []layout{tagRendezvous})
)

func (l layout) is(part string) bool { return strings.Contains(l.entry, part) }

func (l layout) packs() bool  { return l.is("Bcopy") && !l.is("Get") }
func (l layout) remote() bool { return l.is("Put") || l.is("Get") }

// completes reports whether the entry takes a completion.
func (l layout) completes() bool { return l.is("Zcopy") || l.is("Get") || l.is("Rendezvous") }

// testName turns "AMShortIov" into "am/shortiov".
func (l layout) testName(group string) string {
	return group + "/" + strings.TrimPrefix(strings.ToLower(l.entry), group)
}

// offers reports whether the table under test has the entries.
func (t *trial) offers(names ...string) bool {
	if t.test.bare {
		return t.native.has(names...)
	}
	return t.completed.has(names...)
}

func (t *trial) offered(layouts ...[]layout) []layout {
	return slices.DeleteFunc(slices.Concat(layouts...), func(l layout) bool { return !t.offers(l.entry) })
}

// most is the largest size that the tests give l.
func (e *end) most(l layout) int { return min(l.limit(&e.node.attr), maxSize) }

// args holds the arguments of any layout. All forms of the data share its memory.
type args struct {
	id                am.ID
	header, immediate uint64 // header is also a tag
	preface           []byte // the header of a rendezvous
	at                uct.Target
	data              []byte

	pieces [][]byte
	iov    []uct.Buffer
	pack   func([]byte) int
	unpack func([]byte)
	packed int
}

// shape derives the other forms from x.data.
func (e *end) shape(l layout, x *args) {
	t := e.t
	x.cut(t.split(x.data, 1+t.rng.IntN(min(max(e.node.attr.MaxIov, 1), maxPieces))))
	x.pack = func(dst []byte) int {
		if x.packed++; len(dst) != l.limit(&e.node.attr) {
			t.breach(rulePack, "%s lent %d bytes, and its limit is %d", l.entry, len(dst), l.limit(&e.node.attr))
		}
		return copy(dst, x.data)
	}
	x.unpack = func(data []byte) {
		if copy(x.data, data); len(data) != len(x.data) {
			t.breach("", "unpack got %d bytes, want %d", len(data), len(x.data))
		}
	}
}

func (x *args) cut(pieces [][]byte) {
	x.pieces, x.iov = pieces, make([]uct.Buffer, len(pieces))
	for k, piece := range pieces {
		x.iov[k].Data = piece
	}
}

// prepare returns an operation and the call that starts it. As a caller may, it wipes
// each vector once the call returns, and a copy of the data to send once it is done.
// then runs at that moment, if the operation has succeeded.
func (e *end) prepare(l layout, x args, then func()) (*op, call) {
	if !l.is("Get") {
		x.data = bytes.Clone(x.data)
	}
	e.shape(l, &x)
	o := e.newOp(l.entry)
	o.then = func(err error) {
		if !l.is("Get") {
			clear(x.data)
		}
		if err == nil && then != nil {
			then()
		}
		o.then, x.data = nil, nil // the trial keeps o
	}
	return o, func(done *uct.Completion) error {
		err := l.call(e, &x, done)
		switch {
		case err == uct.ErrInProgress && !l.completes():
			e.t.breach(ruleOnce, "%s takes none, and returned ErrInProgress", l.entry)
		case l.packs() && (err == nil && x.packed != 1 || err == uct.ErrNoResource && x.packed != 0):
			e.t.breach(rulePack, "%s called it %d times, and gave %s", l.entry, x.packed, describe(err))
		case err != uct.ErrNoResource:
			clear(x.pieces)
			clear(x.iov)
		}
		return err
	}
}

// issue starts an operation as soon as there is room.
func (e *end) issue(l layout, x args, then func()) *op {
	o, c := e.prepare(l, x, then)
	return o.start(c)
}

// attempt starts an operation without making progress. It returns nil if refused.
func (e *end) attempt(l layout, x args) *op {
	if o, c := e.prepare(l, x, nil); o.try(c) {
		return o
	}
	return nil
}

func (m message) args() args { return args{id: m.id, header: m.header, data: m.data} }

// send starts a random message of the given size.
func (e *end) send(l layout, size int) message {
	m := e.t.message(size)
	if o := e.issue(l, m.args(), nil); o.over {
		succeeds(o)
	}
	return m
}

func (e *end) say(size int) message { return e.send(amShort, size) }

// sendMany sends messages of random layouts and sizes.
func (e *end) sendMany(count int) []message {
	layouts, sent := e.t.offered(amLayouts), make([]message, count)
	for k := range sent {
		l := pick(e.t, layouts)
		sent[k] = e.send(l, e.t.size(min(e.most(l), 64<<10)))
	}
	return sent
}
