package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// binary is the path of the built command.
var binary string

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "weft")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "weft.exe") // Windows needs the suffix, and no system minds it
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, ".").CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	m.Run()
	return nil
}

func weft(t *testing.T, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	var out, errOut bytes.Buffer
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	require.NoError(t, cmd.Start())
	_ = cmd.Wait() // the status says it all
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

func TestHelp(t *testing.T) {
	for args, want := range map[string]string{"help": "perf", "--help": "perf", "perf -h": "--transport"} {
		stdout, stderr, status := weft(t, strings.Fields(args)...)
		assert.Zero(t, status, args)
		assert.Contains(t, stdout, want, args)
		assert.Empty(t, stderr, args)
	}
}

func TestMisuse(t *testing.T) {
	for args, want := range map[string]string{
		"":                        "Usage:",
		"pref":                    `unknown command "pref"`,
		"perf --fast":             "--fast",
		"perf ::1 extra":          `unexpected argument "extra"`,
		"perf --time 0":           "must be positive",
		"perf --time soon":        `"soon"`,
		"perf --transport pigeon": "want one of shm, rc, tcp",
	} {
		stdout, stderr, status := weft(t, strings.Fields(args)...)
		assert.Equal(t, exitMisuse, status, args)
		assert.Contains(t, stderr, want, args)
		assert.Empty(t, stdout, args)
	}
}
