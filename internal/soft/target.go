package soft

import (
	"fmt"
	"math"

	"github.com/weft/weft/am"
	"github.com/weft/weft/atomics"
	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/uct"
)

// target serves the peer's requests. It keeps no state for a region: each request
// brings the key, and is checked in full.
type target struct {
	replies    queue[reply]
	replyBytes int
	refusedOne bool // a request that wanted no reply, since the last flush

	reading, writing uct.Loan
	lentReply        uct.Completion
}

// reply waits for its turn. A get's bytes are read when it leaves, unless a fence
// has had them copied.
type reply struct {
	refused bool
	a, b    uint64

	region   *uct.Region
	offset   int64
	size     int
	snapshot *am.Buffer
}

func (e *Endpoint) initTarget() {
	e.reading.Recall, e.writing.Recall = e.reclaimReply, e.unplace
	e.lentReply.Func = func(error) {
		e.reading.Return()
		e.schedule()
	}
}

// span is Region.Span for numbers from the wire.
func (e *Endpoint) span(m *Message, n uint64, need uct.Access) (*uct.Region, []byte, bool) {
	r := e.iface.memory.Find(m.Key)
	b, err := r.Span(int64(m.A), int(min(n, math.MaxInt)), need)
	return r, b, err == nil
}

// putSpan checks the whole put that m is a piece of, and returns that piece's place.
func (e *Endpoint) putSpan(m *Message, size int) (*uct.Region, []byte, bool) {
	before, after := m.B>>32, m.B&math.MaxUint32
	whole := Message{Key: m.Key, A: m.A - before}
	r, b, ok := e.span(&whole, before+uint64(size)+after, uct.RemoteWrite)
	if !ok {
		return nil, nil, false
	}
	return r, b[before:][:size:size], true
}

func (e *Endpoint) placePut(m *Message, size int) []byte {
	r, dst, ok := e.putSpan(m, size)
	if ok {
		e.writing.Take(r)
	}
	return dst
}

func (e *Endpoint) serve(m *Message, data []byte) error {
	var r reply
	switch m.Op {
	case opAttach:
		region := e.iface.memory.Find(m.Key)
		if r.refused = region == nil; !r.refused {
			d := region.Describe()
			r.a, r.b = uint64(d.Size), uint64(d.Access)|uint64(d.Skew)<<8
		}
	case opPut:
		e.writing.Return()
		_, dst, ok := e.putSpan(m, len(data))
		if r.refused = !ok; len(dst) > 0 && &dst[0] != &data[0] {
			cpu.Copy(dst, data)
		}
	case opGet:
		if m.B > uint64(min(e.pieceSize(), maxGetBytes-e.replyBytes)) {
			return fmt.Errorf("a get of %d bytes, with %d unanswered", m.B, e.replyBytes)
		}
		region, _, ok := e.span(m, m.B, uct.RemoteRead)
		if r.refused = !ok; ok {
			r.region, r.offset, r.size = region, int64(m.A), int(m.B)
		}
	case opAtomic:
		in, err := atomics.Parse(data)
		if err != nil {
			return err
		}
		_, word, ok := e.span(m, uint64(in.Width), uct.RemoteAtomic)
		if r.refused = !ok; ok {
			r.a = in.Apply(word)
		}
	case opFlush:
		r.refused, e.refusedOne = e.refusedOne, false
	default:
		e.snapshot()
		return nil
	}
	if (m.Op == opPut || m.Op == opAtomic) && m.Header != wantsReply {
		e.refusedOne = e.refusedOne || r.refused
		return nil
	}
	if e.replies.len == maxReplies {
		return fmt.Errorf("over %d requests are unanswered", maxReplies)
	}
	e.replies.push(r)
	e.replyBytes += r.size
	return nil
}

// snapshot reads the bytes of every get that has come.
func (e *Endpoint) snapshot() {
	e.reclaimReply()
	for k := range e.replies.len {
		if r := e.replies.at(k); r.region != nil {
			if data := r.read(); !r.refused {
				r.region, r.snapshot = nil, e.iface.buffers.Keep(data)
			}
		}
	}
}

// read returns r's data. The region may have closed since the request came.
func (r *reply) read() []byte {
	if r.snapshot != nil {
		return r.snapshot.Bytes()
	}
	if r.region == nil {
		return nil
	}
	data, err := r.region.Span(r.offset, r.size, uct.RemoteRead)
	r.refused = err != nil
	return data
}

func (e *Endpoint) sendReplies() {
	for e.replies.len > 0 && e.lentReply.Count == 0 {
		r := e.replies.at(0)
		data, m := r.read(), Message{Op: opReply, A: r.a, B: r.b}
		if r.refused {
			m.Header = wasRefused
		}
		if e.lend(m, data, &e.lentReply) != nil {
			return
		}
		if r.snapshot != nil {
			e.reclaimReply()
		} else if e.lentReply.Count > 0 {
			e.reading.Take(r.region)
		}
		e.dropReply()
		e.iface.events++
	}
}

func (e *Endpoint) dropReply() {
	r := e.replies.pop()
	if e.replyBytes -= r.size; r.snapshot != nil {
		r.snapshot.Release()
	}
}

func (e *Endpoint) reclaimReply() {
	if e.lentReply.Count > 0 {
		e.inner.Reclaim(&e.lentReply)
	}
}

func (e *Endpoint) stopTarget() {
	e.reading.Return()
	e.writing.Return()
	for e.replies.len > 0 {
		e.dropReply()
	}
}
