package tests

import (
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/ucp"
)

// scoped connects a new scope of each of p's workers.
func (p *pair) scoped() *pair {
	p.t.Helper()
	wa, wb := p.wa.Scope(), p.wb.Scope()
	l := listen(p.t, wb)
	return join(p.t, p.transport, wa, wb, l, l.Addr().String())
}

// requireWorkerClosed checks wb and what it had.
func (p *pair) requireWorkerClosed() {
	p.t.Helper()
	for _, err := range []error{
		p.b.Err(),
		errOf(p.l.Accept(p.ctx)),
		errOf(p.wb.Recv(p.ctx, ucp.Any(), nil)),
		errOf(p.wb.WaitNotices(p.ctx, make([]ucp.Notice, 1))),
		errOf(p.wb.ListenByTicket()),
		errOf(p.wb.Alloc(8, everyRight)),
		errOf(p.wb.Scope().Dial(p.ctx, p.l.Ticket())),
	} {
		require.ErrorIs(p.t, err, net.ErrClosed)
	}
	await(p.t, p.a.Done())
}

func TestScopesTakeOnlyTheirOwn(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		child := p.scoped()
		family := []*pair{p, child, child.scoped()}
		region := child.exposeNew("Alloc", 8, everyRight).region
		var receives []posted
		var boxes []inbox
		for _, q := range family {
			receives, boxes = append(receives, q.post(q.wb, ucp.Any(), small)), append(boxes, q.inbox(1))
			require.Equal(t, p.a.Peer().ID, q.a.Peer().ID)
		}
		for i, q := range slices.Backward(family) {
			q.send(1, payload(i, small))
			receives[i].yields(1, payload(i, small))
			boxes[i].pass(nil, payload(i, small))
			require.NoError(t, q.attachTo(region).remote.PutNotify(p.ctx, nil, 0, uint64(i)))
			require.NoError(t, q.a.Flush(p.ctx))
		}
		for i, q := range family {
			q.expectNotice(uint64(i))
		}

		hosts := p.inbox(2)
		child.sendAM(2, nil, nil)
		boxes[1].pass(nil, nil)
		require.Empty(t, hosts.got)
		for i, want := range []uint64{1, 1, 0} { // a worker counts its scopes' too
			require.Equal(t, want, family[i].wb.Stats().Unhandled)
		}
	})
}

func TestEndingAScopeLeavesItsParentAlone(t *testing.T) {
	for name, end := range map[string]func(p *pair) error{
		"Close":    func(p *pair) error { return p.wb.Close() },
		"Shutdown": func(p *pair) error { return p.wb.Shutdown(p.ctx) },
	} {
		t.Run(name, func(t *testing.T) {
			eachPair(t, func(t *testing.T, p *pair) {
				child, sibling := p.scoped(), p.scoped()
				grandchild := child.scoped()
				x, box, pending := p.exposeNew("Alloc", 8, everyRight), p.inbox(1), p.post(p.wb, only(1), small)
				child.attachTo(x.region).requireAccessible()
				child.inbox(1).pass(nil, nil)
				inScope := grandchild.wb.StartRecv(ucp.Any(), nil)
				grandchild.reversed().send(1, payload(2, small))

				require.NoError(t, end(child))
				require.NoError(t, child.wb.Close())
				require.ErrorIs(t, errOf(inScope.Wait(p.ctx)), net.ErrClosed)
				child.requireWorkerClosed()
				grandchild.requireWorkerClosed()
				grandchild.reversed().expect(1, payload(2, small))

				p.send(1, payload(1, small))
				pending.yields(1, payload(1, small))
				box.pass(nil, payload(1, small))
				x.requireAccessible()
				sibling.attachTo(x.region).requireAccessible()
				sibling.settle()
			})
		})
	}
}

func TestScopesCloseWithTheirWorker(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		child := p.scoped()
		grandchild := child.scoped()
		x, q := grandchild.exposeNew("Alloc", 8, everyRight), grandchild.wb.NewQueue()
		waiting := blocked(t, func() error { return errOf(q.Wait(p.ctx, make([]ucp.Completion, 1))) })
		require.NoError(t, p.wb.Close())
		require.ErrorIs(t, await(t, waiting), net.ErrClosed)
		for _, member := range []*pair{p, child, grandchild} {
			member.requireWorkerClosed()
			require.NoError(t, member.wb.Close())
		}
		require.Error(t, x.remote.Put(p.ctx, payload(0, 8), 0))
		x.requireHolds(0, make([]byte, 8))
	})
}

func TestQueueServesAWorkerAndItsScopes(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		child := p.scoped()
		for _, q := range []*ucp.Queue{p.wb.NewQueue(), child.wb.NewQueue()} {
			for id, member := range []*pair{p, child} {
				q.Add(member.wb.StartRecv(only(1), nil), uint64(id))
				member.send(1, nil)
			}
			got := p.collect(q, 2)
			requireEndpoint(t, p.b, got[0].Info.From)
			requireEndpoint(t, child.b, got[1].Info.From)

			q.Add(newWorker(t, p.transport).StartRecv(ucp.Any(), nil), 2)
			requireOpError(t, p.collect(q, 1)[2].Err, nil)
		}
	})
}
