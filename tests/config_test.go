package tests

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/ucp"
	"github.com/weft/weft/uct"
)

func TestMalformedSettings(t *testing.T) {
	cases := map[string]struct {
		option     option
		env, value string
		mentions   []string
	}{
		"unknown transport":  {option: allow("pigeon"), mentions: append(allTransports(), "pigeon")},
		"one of two unknown": {option: allow("tcp,pigeon"), mentions: []string{"pigeon"}},
		"unknown exclusion":  {option: allow("^pigeon"), mentions: []string{"pigeon"}},
		"negative threshold": {option: threshold(-1), mentions: []string{"RendezvousThreshold", "-1"}},
		"negative budget":    {option: budget(-1), mentions: []string{"MaxUnexpected", "-1"}},
		"tiny budget":        {option: budget(1023), mentions: []string{"MaxUnexpected", "1023"}},

		"unknown transport variable":  {env: "WEFT_TRANSPORTS", value: "pigeon", mentions: allTransports()},
		"wordy threshold variable":    {env: "WEFT_RNDV_THRESH", value: "lots"},
		"negative threshold variable": {env: "WEFT_RNDV_THRESH", value: "-5"},
		"vast threshold variable":     {env: "WEFT_RNDV_THRESH", value: "99999999999999999999"},
		"unknown level variable":      {env: "WEFT_LOG_LEVEL", value: "loud"},
	}
	for name, c := range cases {
		run(t, name, func(t *testing.T) {
			cfg := config("")
			if c.env == "" {
				c.option(&cfg)
			} else {
				t.Setenv(c.env, c.value)
				c.mentions = append(c.mentions, c.env, c.value)
			}
			w, err := ucp.NewWorker(cfg)
			if err == nil {
				closeAtEnd(t, w)
			}
			for _, word := range c.mentions {
				require.ErrorContains(t, err, word)
			}
			requireOpError(t, err, nil)
		})
	}
}

func allow(names string) option { return func(c *ucp.Config) { c.Allow = names } }

// twoWorkers connects two workers that are not told which transport to use.
func twoWorkers(t *testing.T, want string, options ...option) *pair {
	t.Helper()
	wa, wb := newWorker(t, "", options...), newWorker(t, "", options...)
	l := listen(t, wb)
	return join(t, want, wa, wb, l, l.Addr().String())
}

func TestZeroFieldsTakeTheEnvironment(t *testing.T) {
	leaktest.Check(t)
	t.Setenv("WEFT_TRANSPORTS", "tcp")
	t.Setenv("WEFT_RNDV_THRESH", "500")
	t.Setenv("WEFT_DEVICES", loopback())
	p := twoWorkers(t, "tcp", func(c *ucp.Config) { c.Devices = "" })
	p.requireEager(499)
	p.requireRendezvous(500)
}

func TestFieldsOverrideTheEnvironment(t *testing.T) {
	t.Setenv("WEFT_TRANSPORTS", "pigeon")
	t.Setenv("WEFT_RNDV_THRESH", "500")
	t.Setenv("WEFT_DEVICES", "absent0")
	eachPair(t, func(_ *testing.T, p *pair) {
		p.requireEager(999)
		p.requireRendezvous(1000)
	}, threshold(1000))
}

func TestDevicesKeepTCPOffOtherDevices(t *testing.T) {
	for name, c := range map[string]struct{ field, env string }{"field": {field: "absent0"}, "variable": {env: "absent0"}} {
		run(t, name, func(t *testing.T) {
			t.Setenv("WEFT_DEVICES", c.env)
			l := listen(t, newWorker(t, "tcp"))
			// The mistake may be caught at either step, but loopback must not be used.
			w, err := ucp.NewWorker(ucp.Config{Allow: "tcp", Devices: c.field})
			if err != nil {
				require.ErrorContains(t, err, "absent0")
				return
			}
			closeAtEnd(t, w)
			require.ErrorIs(t, errOf(w.Dial(bounded(t), l.Addr().String())), ucp.ErrUnreachable)
		})
	}
}

func TestTransportsAreTheCandidates(t *testing.T) {
	leaktest.Check(t)
	var names []string
	for _, transport := range ucp.DefaultTransports() {
		names = append(names, transport.Name)
	}
	require.Subset(t, names, allTransports())

	tcp := slices.DeleteFunc(ucp.DefaultTransports(), func(tr uct.Transport) bool { return tr.Name != "tcp" })
	twoWorkers(t, "tcp", func(c *ucp.Config) { c.Transports = tcp }).requireUsable()
	twoWorkers(t, remoteTransports()[0]).requireUsable() // the defaults are unharmed
}
