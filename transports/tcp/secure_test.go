package tcp_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/certtest"
	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/transports/tcp"
	"github.com/weft/weft/uct"
	"github.com/weft/weft/uct/ucttest"
)

// secured is t with mutual TLS on every connection.
func secured(t uct.Transport) uct.Transport {
	server, client := certtest.NewAuthority("ours").Mutual("weft.test")
	client.ServerName = "weft.test"
	return uct.Transport{Name: t.Name, Open: func(p uct.Params) (uct.IfaceOps, error) {
		p.ServerTLS = server
		inner, err := t.Open(p)
		ops := inner
		ops.Connect = func(addr []byte, up uct.Upcalls) (uct.EndpointOps, error) {
			up.ClientTLS = client
			return inner.Connect(addr, up)
		}
		ops.Dial = func(hostport string, up uct.Upcalls) (uct.EndpointOps, error) {
			up.ClientTLS = client
			return inner.Dial(hostport, up)
		}
		return ops, err
	}}
}

// conformsWithTLS tests the native entries. It leaves out the count of allocations, as package
// tls makes some for each read, and the test that brings its own TLS.
func conformsWithTLS(t *testing.T, transport uct.Transport) {
	testenv.Short(t)
	suite := ucttest.Suite{
		Transport: secured(transport), PeerArgs: []string{"-test.run=^" + t.Name() + "$"},
		Only: func(name string) bool {
			return strings.HasPrefix(name, "bare/") && name != "bare/allocation/steady" && name != "bare/security/tls"
		},
	}
	passed := 0
	for r := range suite.Results() {
		if assert.NoError(t, r.Err, r.Name) {
			passed++
		}
	}
	assert.Greater(t, passed, 20)
}

func TestConformsWithTLS(t *testing.T) { conformsWithTLS(t, tcp.Transport()) }
func TestPumpedConformsWithTLS(t *testing.T) {
	testenv.Slow(t)
	conformsWithTLS(t, tcp.Pumped())
}

func TestWaitingForTLSAllocatesNothing(t *testing.T) {
	iface, err := uct.Open(secured(tcp.Transport()), uct.Params{})
	require.NoError(t, err)
	defer func() { assert.NoError(t, iface.Close()) }()
	arrived := false
	up := uct.Upcalls{Receive: func(am.ID, uint64, []byte) bool { arrived = true; return true }, Fail: func(err error) { t.Error(err) }}
	l, err := iface.Listen(netip.MustParseAddrPort("127.0.0.1:0"), func(uct.EndpointOps) uct.Upcalls { return up })
	require.NoError(t, err)
	ep, err := iface.Dial(l.Addr.String(), up)
	require.NoError(t, err)
	require.Eventually(t, func() bool { iface.Progress(); return ep.AMShort(1, 0, nil) == nil }, time.Minute, time.Millisecond)
	require.Eventually(t, func() bool { iface.Progress(); return arrived }, time.Minute, time.Millisecond)
	require.Zero(t, testing.AllocsPerRun(1000, func() { iface.ProgressActive() }))
}
