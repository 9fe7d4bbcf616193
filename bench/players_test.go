//go:build linux

package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/bench/internal/rig"
	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/internal/testenv"
)

// scripted returns players whose server has the address 42, and whose client runs script.
func scripted(t *testing.T, script string) (*players, error) {
	c, err := rig.FirstCores()
	testenv.Need(t, "two cores", err)
	script = `if [ $# = 0 ]; then echo 42; exec cat; fi; ` + script
	return program{path: "sh", args: []string{"-c", script, "player"}}.start(t.Context(), c)
}

func TestPlayersTakeJobsAndStopEvenIfPaused(t *testing.T) {
	ps, err := scripted(t, `echo; while read job; do echo "{\"Size\":$1}"; done`)
	require.NoError(t, err)
	ps.pause()
	ps.resume()
	r, err := ps.do(t.Context(), perf.Job{})
	require.NoError(t, err)
	assert.Equal(t, 42, r.Size)
	ps.pause()
	require.NoError(t, ps.stop())
}

func TestAPlayersFailureIsReported(t *testing.T) {
	_, err := scripted(t, `echo no server >&2; exit 1`)
	require.ErrorContains(t, err, "no server")

	ps, err := scripted(t, `echo; read job; echo no result >&2; exit 1`)
	require.NoError(t, err)
	_, err = ps.do(t.Context(), perf.Job{})
	require.Error(t, err)
	require.ErrorContains(t, ps.stop(), "no result")
}
