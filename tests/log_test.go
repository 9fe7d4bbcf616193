package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/weft/weft/ucp"
)

func logTo(logs **observer.ObservedLogs) option {
	core, observed := observer.New(zap.DebugLevel)
	*logs = observed
	return func(c *ucp.Config) { c.Logger = zap.New(core) }
}

func onlyEvent(t *testing.T, logs *observer.ObservedLogs, event string) map[string]any {
	t.Helper()
	entries := logs.FilterMessage(event).All()
	require.Len(t, entries, 1, event)
	return entries[0].ContextMap()
}

func TestLogsTellOfConnectionsAndSelectionsAndOfNoMessage(t *testing.T) {
	over(t, remoteTransports(), func(t *testing.T, transport string) {
		var dialer, listener *observer.ObservedLogs
		wa, wb := newWorker(t, transport, logTo(&dialer)), newWorker(t, transport, logTo(&listener))
		l := listen(t, wb)
		p := join(t, transport, wa, wb, l, l.Addr().String())
		x := p.exposeNew("Alloc", small, everyRight)

		require.Equal(t, l.Addr().String(), onlyEvent(t, listener, "listening")["local"])
		require.Subset(t, onlyEvent(t, dialer, "endpoint connected"), map[string]any{
			"peer": l.Addr().String(), "peer_id": p.a.Peer().ID, "worker": p.b.Peer().ID, "transport": transport, "tls": false})
		plan := onlyEvent(t, dialer, "plan chosen")
		require.Len(t, plan["routes"], len(p.a.Plan().Routes))
		require.Contains(t, plan["routes"], map[string]any{"op": "tag", "min_size": 0, "protocol": "eager-short", "transports": []any{transport}})
		require.Len(t, plan["skipped"], len(p.a.Plan().Skipped))
		require.EqualValues(t, small, onlyEvent(t, dialer, "region attached")["bytes"])

		dialer.TakeAll()
		listener.TakeAll()
		p.requireUsable()
		p.inbox(1).pass(nil, payload(1, large))
		x.requireAccessible()
		require.Empty(t, append(dialer.All(), listener.All()...))

		require.NoError(t, p.a.Shutdown(p.ctx))
		require.Equal(t, p.a.Peer().ID, onlyEvent(t, dialer, "endpoint closed")["peer_id"])
		require.Equal(t, p.b.Peer().ID, onlyEvent(t, listener, "peer closed")["peer_id"])

		require.NoError(t, l.Close())
		require.Error(t, errOf(wa.Dial(p.ctx, l.Addr().String())))
		onlyEvent(t, listener, "listener closed")
		require.Contains(t, onlyEvent(t, dialer, "dial failed")["error"], "refused")
	})
}

func TestALostPeerIsLoggedAndCountedOnce(t *testing.T) {
	run(t, "tcp", func(t *testing.T) {
		var logs *observer.ObservedLogs
		wa, wb := newWorker(t, "tcp"), newWorker(t, "tcp", logTo(&logs))
		l := listen(t, wb)
		p, relay := join(t, "tcp", wa, wb, l, l.Addr().String()).relayed()
		require.NoError(t, relay.toAcceptor.Close())
		await(t, p.b.Done())
		require.NoError(t, p.b.Close())

		require.Contains(t, onlyEvent(t, logs.FilterLevelExact(zap.WarnLevel), "peer lost")["error"], ucp.ErrPeerLost.Error())
		s := wb.Stats()
		require.Equal(t, []uint64{1, 2, 1}, []uint64{uint64(s.Endpoints), s.Connected, s.Lost})
	})
}
