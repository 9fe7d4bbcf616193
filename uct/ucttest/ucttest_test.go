package ucttest_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/transports/self"
	"github.com/weft/weft/transports/tcp"
	"github.com/weft/weft/uct"
	"github.com/weft/weft/uct/ucttest"
)

func TestATransportThatWillNotOpenFails(t *testing.T) {
	absent := uct.Transport{Name: "absent", Open: func(uct.Params) (uct.IfaceOps, error) { return uct.IfaceOps{}, errors.ErrUnsupported }}
	results := slices.Collect(ucttest.Suite{Transport: absent}.Results())
	require.Len(t, results, 1)
	assert.Equal(t, "open", results[0].Name)
	assert.ErrorIs(t, results[0].Err, errors.ErrUnsupported)
}

func TestAnIncompleteTableIsNamed(t *testing.T) {
	idle := fault{iface: func(ops *uct.IfaceOps) { ops.Progress = nil }}.on(self.Transport())
	assert.ErrorContains(t, runOnly(t, ucttest.Suite{Transport: idle}, "open").Err, "IfaceOps.Progress is missing")
}

func TestAClaimOfReachMustBeKept(t *testing.T) {
	boastful := fault{iface: func(ops *uct.IfaceOps) { ops.Reachable = func([]byte) error { return nil } }}.on(self.Transport())
	assert.ErrorContains(t, runOnly(t, ucttest.Suite{Transport: boastful, Patience: time.Second}, "open").Err, "Connect failed")
}

func TestTheNearestFormIsNoted(t *testing.T) {
	r := runOnly(t, ucttest.Suite{Transport: self.Transport(), PeerArgs: ucttest.ArgsToReach(t)}, "failure/killed")
	require.NoError(t, r.Err)
	require.Len(t, r.Notes, 2)
	assert.Contains(t, r.Notes[0], "closed abruptly")
	assert.Contains(t, r.Notes[1], "one interface")
}

func TestAPeerThatNeverServesIsAFailure(t *testing.T) {
	r := runOnly(t, ucttest.Suite{Transport: tcp.Transport(), PeerArgs: []string{"-test.run=^$"}}, "failure/killed")
	assert.ErrorContains(t, r.Err, "ended before it served")
}

func TestTheSeedRepeatsAFailure(t *testing.T) {
	suite := ucttest.Suite{Transport: brokenMessages()[0].faulty}
	t.Setenv("UCTTEST_SEED", "42")
	first := runOnly(t, suite, "am/order")
	require.ErrorContains(t, first.Err, "UCTTEST_SEED=42")
	require.EqualError(t, runOnly(t, suite, "am/order").Err, first.Err.Error())

	t.Setenv("UCTTEST_SEED", "lucky")
	assert.ErrorContains(t, runOnly(t, suite, "open").Err, `"lucky"`)
}

func TestDevices(t *testing.T) {
	for _, devices := range [][]string{nil, {"mlx5_0"}} {
		var use func(string) bool
		transport := fault{
			params: func(p *uct.Params) { use = p.UseDevice },
			iface:  withAttr(func(a *uct.IfaceAttr) { a.Devices = devices }),
		}.on(self.Transport())
		require.NoError(t, runOnly(t, ucttest.Suite{Transport: transport}, "open").Err)
		assert.Equal(t, devices != nil, use("mlx5_0"))
		assert.False(t, use("eth0"))
	}
}
