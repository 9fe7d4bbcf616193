package tests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/testenv"
)

const module = "github.com/weft/weft"

func moduleRoot(t *testing.T) string {
	t.Helper()
	root, err := filepath.Abs("..")
	require.NoError(t, err)
	return root
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	b, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(b)
}

func writeTree(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		name = filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o644))
	}
}

// execute runs a program in dir and returns its output. The go command gets no
// network: whatever it needs was needed to build this test.
func execute(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(within(t, 5*time.Minute), program, args...)
	cmd.Dir = dir
	cmd.Env = append(append(cmd.Environ(), "GOPROXY=off", "GOWORK=off", "GOFLAGS=-buildvcs=false"), env...)
	cmd.WaitDelay = watchdog
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%v\n%s%s", cmd, out, &stderr)
	return string(out)
}

func TestProgramInAnotherModule(t *testing.T) {
	testenv.Slow(t)
	root, dir := moduleRoot(t), t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/consumer")))
	// Starting from weft's own requirements pins the versions that are in the cache.
	goMod := strings.Replace(readFile(t, root, "go.mod"), module, "example.com/consumer", 1)
	writeTree(t, dir, map[string]string{
		"go.mod": goMod + fmt.Sprintf("\nrequire %[1]s v0.0.0\n\nreplace %[1]s => %[2]q\n", module, root),
		"go.sum": readFile(t, root, "go.sum"),
	})
	program := filepath.Join(dir, "consumer.exe")
	execute(t, dir, nil, "go", "build", "-o", program, ".")

	top := 1 << 30
	if !testenv.Full() {
		top = huge
	}
	over(t, allTransports(), func(t *testing.T, transport string) {
		out := execute(t, dir, []string{"WEFT_DEVICES=" + loopback()}, program, "-transport", transport, "-top", strconv.Itoa(top))
		require.Equal(t, fmt.Sprintf("verified 0 to %d bytes over %s\n", top, transport), out)
	})
}
