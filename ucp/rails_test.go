package ucp

import (
	"context"
	"errors"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/wire"
	"github.com/weft/weft/transports/self"
	"github.com/weft/weft/transports/tcp"
	"github.com/weft/weft/uct"
)

// faulty is t with that bandwidth, unless it is zero. When the endpoints that it connects send
// a message with id, they give outcome instead.
func faulty(t uct.Transport, bandwidth float64, id am.ID, outcome error) uct.Transport {
	return uct.Transport{Name: t.Name, Open: func(p uct.Params) (uct.IfaceOps, error) {
		ops, err := t.Open(p)
		attr, connect := ops.Query(), ops.Connect
		if bandwidth > 0 {
			attr.Cost.Bandwidth = bandwidth
		}
		ops.Query = func() uct.IfaceAttr { return attr }
		ops.Connect = func(addr []byte, up uct.Upcalls) (uct.EndpointOps, error) {
			ep, err := connect(addr, up)
			send := ep.AMShort
			ep.AMShort = func(sent am.ID, header uint64, data []byte) error {
				if sent == id {
					return outcome
				}
				return send(sent, header, data)
			}
			return ep, err
		}
		return ops, err
	}}
}

func TestADialOutlivesTheFailureOfEitherLane(t *testing.T) {
	devices, err := net.Interfaces()
	require.NoError(t, err)
	loopback := devices[slices.IndexFunc(devices, func(d net.Interface) bool { return d.Flags&net.FlagLoopback != 0 })].Name
	for name, c := range map[string]struct {
		first, rail  am.ID // the message that fails
		dropsOnHook  bool
		wantsLanesOn []string
	}{
		"neither":                        {wantsLanesOn: []string{"self", "tcp"}},
		"the rail's Join is lost":        {rail: wire.IDJoin, wantsLanesOn: []string{"self"}},
		"the first lane's Confirm fails": {first: wire.IDConfirm, wantsLanesOn: []string{"tcp"}},
		"the rail ends during Authorize": {dropsOnHook: true, wantsLanesOn: []string{"self"}},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := testContext(t)
			transports := []uct.Transport{faulty(self.Transport(), 1e7, c.first, errors.New("broken")), faulty(tcp.Transport(), 0, c.rail, nil)}
			w := newTestWorker(t, Config{Transports: transports, Allow: "self,tcp", Devices: loopback})
			l, err := w.ListenWith(ListenOptions{Addr: "127.0.0.1:0", Authorize: func(context.Context, Peer, []byte) error {
				w.engine.Lock()
				defer w.engine.Unlock()
				for a := w.admissions.Front(); a != nil && c.dropsOnHook; a = a.link.Next() {
					if a.settled && a.stopHook == nil {
						a.fail(nil)
					}
				}
				return nil
			}})
			require.NoError(t, err)
			dialed, err := w.Dial(ctx, l.Addr().String())
			require.NoError(t, err)
			accepted, err := l.Accept(ctx)
			require.NoError(t, err)
			for _, e := range []*Endpoint{dialed, accepted} {
				require.Equal(t, c.wantsLanesOn, (&route{lanes: e.lanes}).transports())
			}
			recv := accepted.StartRecv(Any(), make([]byte, 1<<20))
			require.NoError(t, errors.Join(dialed.Send(ctx, 0, make([]byte, 1<<20)), recv.finish(ctx)))
		})
	}
}
