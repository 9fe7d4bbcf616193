//go:build linux

package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/bench/internal/rig"
	"github.com/weft/weft/internal/testenv"
)

const perftestHeading = "stdin,iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr\n"

// printing returns a pair whose client prints output, and then ends.
func printing(t *testing.T, output string) *perftest {
	p := &perftest{
		server: &perftestProcess{batch: io.Discard}, client: &perftestProcess{batch: io.Discard},
		output: bufio.NewScanner(strings.NewReader(output)),
	}
	p.ctx, p.fail = context.WithCancelCause(t.Context())
	p.fail(io.ErrUnexpectedEOF)
	return p
}

func TestResultsAreTheOverallColumnWithMoreDigits(t *testing.T) {
	p := printing(t, "[1.2] [host:3:0] UCX WARN one, two\n"+perftestHeading+
		"result,  10,0.421,4000.000,4374.599,3000.00,3657.48,200,229\n[1.3] [host:3:0] UCX WARN three\n"+
		"result,500000,0.050,0.050,0.043,177.02,177.02,20000000,23202947\n")
	for _, want := range []timing{{4374.599e-6, 421e-9}, {1. / 23202947, 50e-9}} {
		got, err := p.test(t.Context(), "", "")
		require.NoError(t, err)
		assert.InEpsilon(t, want.mean, got.mean, 1e-9)
		assert.InEpsilon(t, want.percentile, got.percentile, 1e-9)
	}
}

func TestOtherOutputIsRefused(t *testing.T) {
	for out, want := range map[string]string{
		perftestHeading:                                  "unexpected EOF",
		"result,1,2,3,4,5,6,7,8\n":                       "no overall_lat",
		perftestHeading + "result,1,2,3\n":               "no overall_lat",
		perftestHeading + "result,1,2,3,nan,5,6,7,8\n":   "not a number",
		perftestHeading + "result,1,2,3,0,5,6,7,0\n":     "no time passed",
		"[1.2] [host:3:0] UCX  ERROR no such test\nmore": "no such test",
	} {
		_, err := printing(t, out).test(t.Context(), "", "")
		assert.ErrorContains(t, err, want, out)
	}
}

func TestUCXArguments(t *testing.T) {
	for r, want := range map[row][2]string{
		{transport: shm, metric: oneCore, size: 8}:  {"-t tag_lat -s 8 -n 5 -R 99 -E sleep", "-t tag_lat -s 8 -n 5 -R 99 -E sleep"},
		{transport: shm, metric: put, size: 8}:      {"-t ucp_put_bw -s 8 -n 20 -R 99", "-t ucp_put_bw -s 8 -n 5 -R 99"},
		{transport: tcp, metric: fetchAdd, size: 8}: {"-t ucp_fadd -s 8 -n 5 -R 99", "-t ucp_fadd -s 8 -n 5 -R 99"},
	} {
		server, client := r.ucxArguments(5, "-R 99")
		assert.Equal(t, want, [2]string{server, client})
	}
}

func TestHurryChangesOnlySocketsOfItsPort(t *testing.T) {
	listen := func() (port int, noDelay func() int) {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		require.NoError(t, err)
		t.Cleanup(func() { unix.Close(fd) })
		require.NoError(t, unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
		address, err := unix.Getsockname(fd)
		require.NoError(t, err)
		return address.(*unix.SockaddrInet4).Port, func() int {
			on, err := unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY)
			require.NoError(t, err)
			return on
		}
	}
	port, control := listen()
	_, data := listen()
	testenv.Need(t, "pidfd_getfd", hurry(os.Getpid(), port))
	assert.Equal(t, []int{1, 0}, []int{control(), data()})
}

func TestAPerftestThatEndsIsReported(t *testing.T) {
	c, err := rig.FirstCores()
	testenv.Need(t, "two cores", err)
	script := t.TempDir() + "/ucx_perftest"
	require.NoError(t, os.WriteFile(script, []byte("#!/bin/sh\necho no such library\nexit 3\n"), 0o700))
	_, err = startPerftest(t.Context(), script, c, nil)
	require.ErrorContains(t, err, "exit status 3: no such library")
}

func TestMissingUCXSaysHowToInstallIt(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := findUCX("ucx_perftest", rig.Cores{})
	require.ErrorContains(t, err, "micromamba create -p DIR -c conda-forge ucx=1.22.0")
}
