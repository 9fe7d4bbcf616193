package ucp

import (
	"errors"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/wire"
	"github.com/weft/weft/transports/self"
	"github.com/weft/weft/transports/tcp"
	"github.com/weft/weft/uct"
)

func TestAnEndpointCountsOnceHoweverManyOfItsRailsFail(t *testing.T) {
	devices, err := net.Interfaces()
	require.NoError(t, err)
	loopback := devices[slices.IndexFunc(devices, func(d net.Interface) bool { return d.Flags&net.FlagLoopback != 0 })].Name
	broken := faulty(tcp.Transport(), 0, wire.IDJoin, errors.New("broken"))
	railed := uct.Transport{Name: broken.Name, Open: func(p uct.Params) (uct.IfaceOps, error) {
		ops, err := broken.Open(p)
		ops.Rails = func(addr []byte) []uct.Rail {
			return []uct.Rail{{Address: addr, Device: "one"}, {Address: addr, Device: "two"}}
		}
		return ops, err
	}}
	narrow := faulty(self.Transport(), 1e7, 0, nil)
	w := newTestWorker(t, Config{Transports: []uct.Transport{narrow, railed}, Allow: "self,tcp", Devices: loopback})
	l, err := w.Listen("127.0.0.1:0")
	require.NoError(t, err)
	e, err := w.Dial(testContext(t), l.Ticket())
	require.NoError(t, err)

	require.Len(t, e.Plan().Skipped, 2)
	require.Equal(t, []Fallback{{Transport: "tcp", Reason: "failed", Count: 1}}, w.Stats().Fallbacks)
}
