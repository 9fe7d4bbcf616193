package tests

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/ucp"
)

// markerTag is reserved for settle and requireUsable.
const markerTag ucp.Tag = 1 << 40

func only(tag ucp.Tag) ucp.Match { return ucp.Match{Tag: tag} }

// receiver is what an Endpoint and a Worker have in common.
type receiver interface {
	Recv(context.Context, ucp.Match, []byte) (ucp.Info, error)
	StartRecv(ucp.Match, []byte) ucp.Request
	Probe(context.Context, ucp.Match) (*ucp.Message, error)
}

// pair is one connection: a, of worker wa, dialed l, where wb accepted b. Over
// self, wa and wb are one worker. Unless a test says otherwise, a sends to b.
type pair struct {
	t         *testing.T
	ctx       context.Context // the watchdog
	transport string
	wa, wb    *ucp.Worker
	l         *ucp.Listener
	a, b      *ucp.Endpoint
}

func connect(t *testing.T, transport string, options ...option) *pair {
	t.Helper()
	wa := newWorker(t, transport, options...)
	wb := wa
	if transport != "self" {
		wb = newWorker(t, transport, options...)
	}
	l := listen(t, wb)
	return join(t, transport, wa, wb, l, l.Addr().String())
}

// join connects wa to wb's listener l at addr, and expects transport to be chosen.
func join(t *testing.T, transport string, wa, wb *ucp.Worker, l *ucp.Listener, addr string) *pair {
	t.Helper()
	p := &pair{t: t, ctx: bounded(t), transport: transport, wa: wa, wb: wb, l: l}
	p.a = dial(t, wa, addr)
	requireCarrier(t, p.a, transport)
	p.b = accept(t, l)
	requireCarrier(t, p.b, transport)
	return p
}

// eachPair runs f on a fresh connection over every transport.
func eachPair(t *testing.T, f func(t *testing.T, p *pair), options ...option) {
	over(t, allTransports(), func(t *testing.T, transport string) { f(t, connect(t, transport, options...)) })
}

// another makes one more connection between the same workers.
func (p *pair) another() *pair {
	p.t.Helper()
	return join(p.t, p.transport, p.wa, p.wb, p.l, p.l.Addr().String())
}

func (p *pair) reversed() *pair {
	q := *p
	q.wa, q.wb, q.a, q.b = p.wb, p.wa, p.b, p.a
	return &q
}

func (p *pair) receivers() []receiver { return []receiver{p.b, p.wb} }

func (p *pair) send(tag ucp.Tag, b []byte) {
	p.t.Helper()
	require.NoError(p.t, p.a.Send(p.ctx, tag, b))
}

// expect checks that want is the next message with this tag.
func (p *pair) expect(tag ucp.Tag, want []byte) {
	p.t.Helper()
	p.post(p.b, only(tag), len(want)).yields(tag, want)
}

// posted is a started receive with its buffer.
type posted struct {
	ucp.Request
	p   *pair
	buf []byte
}

func (p *pair) post(on receiver, m ucp.Match, size int) posted {
	buf := make([]byte, size)
	return posted{on.StartRecv(m, buf), p, buf}
}

func (r posted) yields(tag ucp.Tag, want []byte) {
	r.p.t.Helper()
	info, err := r.Wait(r.p.ctx)
	require.NoError(r.p.t, err)
	r.p.requireWhole(info, tag, r.buf, want)
}

func (p *pair) requireWhole(info ucp.Info, tag ucp.Tag, buf, want []byte) {
	p.t.Helper()
	requireEndpoint(p.t, p.b, info.From)
	require.Equal(p.t, tag, info.Tag)
	require.NoError(p.t, checkWhole(info, buf, want))
}

func (p *pair) probe(on receiver, m ucp.Match) *ucp.Message {
	p.t.Helper()
	msg, err := on.Probe(p.ctx, m)
	require.NoError(p.t, err)
	return msg
}

// finish waits for requests that must succeed.
func (p *pair) finish(requests ...ucp.Request) {
	p.t.Helper()
	for _, r := range requests {
		_, err := r.Wait(p.ctx)
		require.NoError(p.t, err)
	}
}

// transfer moves one message, whether or not its send waits for the receive.
func (p *pair) transfer(tag ucp.Tag, b []byte) {
	p.t.Helper()
	s := p.a.StartSend(tag, b)
	p.expect(tag, b)
	p.finish(s)
}

// settle makes a round trip. Messages match in order, so every earlier message
// has by then met a posted receive or been queued as unexpected.
func (p *pair) settle() {
	p.t.Helper()
	p.transfer(markerTag, nil)
	p.reversed().transfer(markerTag, nil)
}

func (p *pair) requireUsable() {
	p.t.Helper()
	for _, side := range []*pair{p, p.reversed()} {
		side.transfer(markerTag, payload(1, small))
		side.transfer(markerTag, payload(2, large))
		require.NoError(p.t, side.a.Err())
		require.False(p.t, isClosed(side.a.Done()))
	}
}

// requireDrained checks that b has no message left to receive.
func (p *pair) requireDrained() {
	p.t.Helper()
	s := p.a.StartSend(markerTag, nil)
	p.post(p.b, ucp.Any(), 0).yields(markerTag, nil)
	p.finish(s)
}

func (p *pair) requireEOF() {
	p.t.Helper()
	_, err := p.b.Recv(p.ctx, ucp.Any(), nil)
	requireBareEOF(p.t, err)
}

func requireBareEOF(t *testing.T, err error) {
	t.Helper()
	require.ErrorIs(t, err, io.EOF)
	require.Same(t, io.EOF, err, "io.EOF must come bare")
}

// tight is a budget that overfill exceeds.
const tight = 32 << 10

// overfill starts messages 0, 1, ... of overfillSize bytes, four times as many as
// a tight budget holds. However the race with the receiver goes, the last waits.
func (p *pair) overfill(tag ucp.Tag) []ucp.Request {
	sends := make([]ucp.Request, 4*tight/overfillSize)
	for i := range sends {
		sends[i] = p.a.StartSend(tag, payload(i, overfillSize))
	}
	return sends
}

const overfillSize = 1024

// drain receives what overfill sent.
func (p *pair) drain(tag ucp.Tag, sends []ucp.Request) {
	p.t.Helper()
	for i := range sends {
		p.expect(tag, payload(i, overfillSize))
	}
	p.finish(sends...)
}
