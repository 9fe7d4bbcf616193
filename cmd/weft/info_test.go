package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
	"github.com/weft/weft/uct"
)

// infoSetenv leaves the test with loopback alone, these NAME=value, and none of its user's settings.
func infoSetenv(t *testing.T, settings ...string) {
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "WEFT_") {
			t.Setenv(name, value) // to have it restored
		}
	}
	testenv.ClearSettings()
	t.Setenv("WEFT_DEVICES", testenv.Loopback())
	for _, entry := range settings {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

// infoDecode runs a command that ends in "weft info --json", and wants that status.
func infoDecode(t *testing.T, status int, cmd *exec.Cmd) (r infoReport) {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.Equal(t, status, cmd.ProcessState.ExitCode(), "%v: %s", err, &stderr)
	require.NoError(t, json.Unmarshal(stdout, &r), "%s", stdout)
	require.Equal(t, status != 0, r.Error != "")
	return r
}

func infoJSON(t *testing.T, status int, args ...string) infoReport {
	t.Helper()
	return infoDecode(t, status, exec.CommandContext(t.Context(), binary, append([]string{"info", "--json"}, args...)...))
}

func infoFind[T any](t *testing.T, list []T, is func(T) bool) T {
	t.Helper()
	k := slices.IndexFunc(list, is)
	require.GreaterOrEqual(t, k, 0, "not in %+v", list)
	return list[k]
}

func infoFindTransport(t *testing.T, r infoReport, name string) infoTransport {
	t.Helper()
	return infoFind(t, r.Transports, func(row infoTransport) bool { return row.Name == name })
}

// infoAssertSkip wants a transport, or a part of one such as "tcp eth0", passed over. reason and
// cure are regular expressions.
func infoAssertSkip(t *testing.T, skips []infoSkip, what, reason, cure string) {
	t.Helper()
	s := infoFind(t, skips, func(s infoSkip) bool { return strings.TrimSpace(s.Transport+" "+s.Device+s.Feature) == what })
	assert.Regexp(t, reason, s.Reason, what)
	assert.Regexp(t, cure, s.Cure, what)
}

func TestInfoShowsWhatEachTransportSaysOfItself(t *testing.T) {
	infoSetenv(t)
	r, loopback := infoJSON(t, 0), testenv.Loopback()
	for _, transport := range ucp.DefaultTransports() {
		ops, err := uct.Open(transport, uct.Params{UseDevice: func(name string) bool { return name == loopback }})
		if err != nil {
			s := infoFind(t, r.PassedOver, func(s infoSkip) bool { return s.Transport == transport.Name })
			assert.NotEmpty(t, s.Reason)
			assert.False(t, slices.ContainsFunc(r.Transports, func(row infoTransport) bool { return row.Name == transport.Name }))
			continue
		}
		attr, row := ops.Query(), infoFindTransport(t, r, transport.Name)
		require.NoError(t, ops.Close())
		for k, l := range []infoLimits{row.AM, row.Put, row.Get, row.Tag} {
			shown := uct.Limits{Short: l.Short, Bcopy: l.Bcopy, Zcopy: l.Zcopy}
			assert.Equal(t, []uct.Limits{attr.AM, attr.Put, attr.Get, attr.Tag}[k], shown)
		}
		assert.Equal(t, infoCost{int64(attr.Cost.Latency), int64(attr.Cost.Overhead), attr.Cost.Bandwidth}, row.Cost)
	}

	stdout, stderr, status := weft(t, "info")
	require.Zero(t, status, stderr)
	assert.Empty(t, stderr)
	assert.NotContains(t, stdout, "\x1b")
	for _, line := range []string{
		`tcp +` + loopback + ` +5 µs +5 µs +5000 MB/s +.*127\.0\.0\.1/8.*`,
		`self +64K/-/- +emulated +emulated +emulated +emulated +-`,
		`tcp +32K/32K/1M +\S+/4M +\S+/4M +emulated +native +16`,
		`WEFT_DEVICES +` + loopback + ` +environment .*`,
		`Config\.MaxUnexpected +8 MiB +default .*`,
	} {
		assert.Regexp(t, "(?m)^"+line+"$", stdout)
	}
}

func TestInfoBlamesTheListOfTransports(t *testing.T) {
	infoSetenv(t, "WEFT_TRANSPORTS=TCP")
	r := infoJSON(t, 0)
	require.Len(t, r.Transports, 1)
	for _, name := range []string{"self", "shm", "rc"} {
		infoAssertSkip(t, r.PassedOver, name, `^not allowed by WEFT_TRANSPORTS="TCP"$`, "add it to WEFT_TRANSPORTS")
	}

	t.Setenv("WEFT_TRANSPORTS", "^posix,ib")
	stdout, _, _ := weft(t, "info")
	assert.Contains(t, stdout, "\nshm: not allowed by WEFT_TRANSPORTS=\"^posix,ib\"\n    cure: take it out of WEFT_TRANSPORTS\n")
}

func TestInfoFailsWhereAWorkerWould(t *testing.T) {
	for entry, want := range map[string]string{"WEFT_DEVICES=absent0": "no such device", "WEFT_TRANSPORTS=rc": "no transport is left"} {
		infoSetenv(t, entry)
		r := infoJSON(t, exitFailure)
		assert.Contains(t, r.Error, want)
		assert.NotEmpty(t, r.PassedOver)
		assert.NotEmpty(t, r.Settings)
	}
}

func TestInfoMisuse(t *testing.T) {
	for args, want := range map[string]string{
		"a:1 weft1~hush":      "one address",
		"hush":                "neither a host:port nor a ticket",
		"hush:":               "neither a host:port nor a ticket",
		"weft1~hush":          "damaged",
		"a:1 --ticket-file -": "not both",
		"--ticket-file=":      "wants a path",
		"--timeout 0":         "must be positive",
	} {
		stdout, stderr, status := weft(t, append([]string{"info"}, strings.Fields(args)...)...)
		assert.Equal(t, exitMisuse, status, args)
		assert.Contains(t, stderr, want, args)
		assert.NotContains(t, stderr, "hush", args)
		assert.Empty(t, stdout, args)
	}
}

func TestInfoHelpAndCompletion(t *testing.T) {
	help, _, _ := weft(t, "info", "-h")
	assert.Contains(t, help, "weft info node7:7000")
	flags, _, _ := weft(t, "__complete", "info", "--")
	assert.Contains(t, flags, "--ticket-file")
	assert.NotContains(t, help+flags, infoProbeFlag)
}
