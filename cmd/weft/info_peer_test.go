package main

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

// infoListen listens on loopback, with the test's environment.
func infoListen(t *testing.T, cfg ucp.Config, o ucp.ListenOptions) *ucp.Listener {
	w, err := ucp.NewWorker(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, w.Close()) })
	o.Addr = "127.0.0.1:0"
	l, err := w.ListenWith(o)
	require.NoError(t, err)
	return l
}

func TestInfoPrintsThePlanAndClosesCleanly(t *testing.T) {
	infoSetenv(t, "WEFT_RNDV_THRESH=64k", "WEFT_TCP_CONNECTIONS=2")
	l := infoListen(t, ucp.Config{Allow: "tcp"}, ucp.ListenOptions{})
	peer := infoJSON(t, 0, l.Addr().String()).Peer
	require.NotNil(t, peer)

	e, err := l.Accept(t.Context())
	require.NoError(t, err)
	<-e.Done()
	require.ErrorIs(t, e.Err(), ucp.ErrPeerClosed)
	assert.Equal(t, []string{l.Addr().String(), e.Peer().Addr.String()}, []string{peer.Address, peer.LocalAddress})

	// The sizes from which protocols change go by each process's measurement, but for this one.
	last := infoFind(t, peer.Plan, func(r infoRoute) bool { return r.Op == "tag" && strings.HasPrefix(r.Protocol, "rendezvous") })
	assert.Equal(t, 64<<10, last.MinSize)
	for k, route := range peer.Plan {
		if route.MaxSize != nil {
			assert.Equal(t, *route.MaxSize+1, peer.Plan[k+1].MinSize)
		}
	}
	infoAssertSkip(t, peer.PassedOver, "self", "the peer does not offer it", "^$")

	t.Setenv("WEFT_TRANSPORTS", "^shm")
	stdout, stderr, status := weft(t, "info", l.Addr().String())
	require.Zero(t, status, stderr)
	for _, line := range []string{
		`PEER  worker ` + peer.Worker + ` at ` + l.Addr().String() + `, from 127\.0\.0\.1:\d+`,
		`tag +0\.\.\d+ +eager-short +tcp`,
		`put +\d+\.\. +zcopy +tcp, 2 rails`,
		`atomic +any +native +tcp`,
		`shm: not allowed by WEFT_TRANSPORTS="\^shm"\n    cure: take it out of WEFT_TRANSPORTS`,
		`WEFT_RNDV_THRESH +64k +environment .*`,
	} {
		assert.Regexp(t, "(?m)^"+line+"$", stdout)
	}
	assert.NotRegexp(t, `(?m)^WEFT_\w+ .* default `, stdout)
}

func TestInfoTakesATicketInThreeWays(t *testing.T) {
	infoSetenv(t)
	l := infoListen(t, ucp.Config{}, ucp.ListenOptions{})
	file := filepath.Join(t.TempDir(), "ticket")
	require.NoError(t, writeSecret(file, l.Ticket()))
	for _, args := range [][]string{{l.Ticket()}, {"--ticket-file", file}, {"--ticket-file", "-", "--json"}} {
		cmd := exec.CommandContext(t.Context(), binary, append([]string{"info"}, args...)...)
		cmd.Stdin = strings.NewReader(l.Ticket() + "\n")
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.Contains(t, string(output), "eager-short")
		assert.NotContains(t, string(output), l.Ticket()[10:40])
		_, err = l.Accept(t.Context())
		require.NoError(t, err)
	}

	require.NoError(t, os.WriteFile(file, []byte("hush"), 0o600))
	_, stderr, status := weft(t, "info", "--ticket-file", file)
	assert.Equal(t, exitFailure, status)
	assert.Equal(t, "weft info: --ticket-file: ticket does not begin with weft1~\n", stderr)
}

func TestInfoPrintsThePlanDespiteAServicesBadSetting(t *testing.T) {
	infoSetenv(t, "WEFT_GROUP_RANK=first")
	r := infoJSON(t, exitFailure, infoListen(t, ucp.Config{}, ucp.ListenOptions{}).Addr().String())
	assert.Contains(t, r.Error, "WEFT_GROUP_RANK")
	require.NotNil(t, r.Peer)
	assert.True(t, slices.ContainsFunc(r.Peer.Plan, func(route infoRoute) bool { return route.Op == "atomic" }))
}

func TestInfoSaysWhyItHasNoPlan(t *testing.T) {
	infoSetenv(t)
	rude := infoListen(t, ucp.Config{}, ucp.ListenOptions{Authorize: func(context.Context, ucp.Peer, []byte) error {
		return errors.New("go\x1b[2J\u009b\naway")
	}})
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()

	for want, args := range map[string][]string{
		`connection rejected: go \[2J +away`:  {rude.Addr().String()},
		`no answer from the peer within 50ms`: {silent.Addr().String(), "--timeout", "50ms"},
		`no transport reaches the peer.*`:     {testenv.Address()},
	} {
		stdout, stderr, status := weft(t, append([]string{"info"}, args...)...)
		assert.Equal(t, exitFailure, status)
		assert.Regexp(t, "^weft info: .*"+want+"\n$", stderr)
		assert.Contains(t, stdout, "WEFT_DEVICES")
	}
}

func TestInfoTextIsOneHarmlessLine(t *testing.T) {
	assert.Equal(t, "µs\ufffd[2J; \ufffd\ufffd\ufffd at (a ticket).", infoText("µs\x1b[2J\n\u202e\xff\r at weft1~a-b_C."))
}
