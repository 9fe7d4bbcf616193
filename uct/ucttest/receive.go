package ucttest

import (
	"bytes"

	"github.com/weft/weft/uct"
)

// receive follows one tagged receive.
type receive struct {
	uct.TagRecv
	t    *trial
	over bool
	got  tagged // as of the call of Done
	err  error
}

func (n *node) newReceive(tag, ignore uint64, size int) *receive {
	r := &receive{t: n.t}
	r.TagRecv = uct.TagRecv{Tag: tag, Ignore: ignore, Buf: make([]byte, size), Done: func(info uct.TagInfo, err error) {
		if n.finished("a receive"); r.over {
			n.t.breach("a receive's Done is called exactly once", "it was called again, with %s", describe(err))
		}
		info.Header = bytes.Clone(info.Header)
		r.over, r.got, r.err = true, tagged{info, bytes.Clone(r.Buf[:min(max(info.N, 0), size)])}, err
	}}
	return r
}

func (n *node) post(tag, ignore uint64, size int) *receive {
	r := n.newReceive(tag, ignore, size)
	n.t.ok(n.TagRecv(&r.TagRecv), "TagRecv")
	return r
}

func (r *receive) wait() error {
	r.t.await("a receive to be done", func() bool { return r.over })
	return r.err
}

// gets requires that r receives, through e, what l sent.
func (r *receive) gets(e *end, l layout, x args) {
	var want error
	if len(x.data) > len(r.Buf) {
		want = uct.ErrTruncated
	}
	r.t.is(r.wait(), want, "the receive")
	e.describes(r.got.TagInfo, l, x)
	n := min(len(x.data), len(r.Buf))
	r.t.require(r.got.N == n, "TagInfo.N is %d, want %d", r.got.N, n)
	r.t.same(r.got.data, x.data[:n], "when the receive is done, its buffer")
}

// describes requires that info is that of what l sent to e.
func (e *end) describes(info uct.TagInfo, l layout, x args) {
	kind := uct.TagEager
	if l.is("Rendezvous") {
		kind = uct.TagRendezvous
	}
	e.t.require(info.From == e.cookie && info.Kind == kind && info.Tag == x.header && info.Immediate == x.immediate && info.Size == len(x.data),
		"%s arrived with From %#x, Kind %d, Tag %#x, Immediate %#x and Size %d, want %#x, %d, %#x, %#x and %d",
		l.entry, info.From, info.Kind, info.Tag, info.Immediate, info.Size, e.cookie, kind, x.header, x.immediate, len(x.data))
	e.t.same(info.Header, x.preface, "TagInfo.Header")
}

// nextUnexpected takes the oldest message that found no receive.
func (e *end) nextUnexpected() tagged {
	e.await("Unexpected to be called", func() bool { return len(e.unexpected) > 0 })
	m := e.unexpected[0]
	e.unexpected = e.unexpected[1:]
	return m
}

// tagArgs returns a random tagged message with all that l carries.
func (t *trial) tagArgs(l layout, size int) args {
	x := args{header: t.rng.Uint64(), data: t.noise(size)}
	if l.is("Rendezvous") {
		x.preface = t.noise(pick(t, []int{0, t.size(uct.MaxTagHeader), uct.MaxTagHeader}))
	} else if !l.is("Short") {
		x.immediate = t.rng.Uint64()
	}
	return x
}
