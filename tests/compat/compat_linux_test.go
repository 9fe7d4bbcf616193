package compat

import (
	"archive/zip"
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/testenv"
)

const peerDir = "tests/compat/testdata/peer"

// checkOut returns a copy of a commit's tree, with today's peer program in it.
func checkOut(t *testing.T, commit string) string {
	archive, err := exec.CommandContext(t.Context(), "git", "-C", "../..", "archive", "--format=zip", "-0", commit).Output()
	testenv.Need(t, "the history, which a module's zip or a shallow clone lacks", err)
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	require.NoError(t, err)
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, files))
	require.NoError(t, os.RemoveAll(filepath.Join(root, peerDir)))
	require.NoError(t, os.CopyFS(filepath.Join(root, peerDir), os.DirFS("testdata/peer")))
	return root
}

func buildPeer(t *testing.T, root string) string {
	program := filepath.Join(t.TempDir(), "peer")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-C", root, "-buildvcs=false", "-o", program, "./"+peerDir).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return program
}

// converse runs the two programs, which give up by themselves if they hang.
func converse(t *testing.T, transport, listener, dialer string) {
	root := testenv.Address()
	command := func(program, role string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), program, role, root)
		cmd.Env, cmd.Stderr = []string{"WEFT_TRANSPORTS=" + transport, "WEFT_DEVICES=" + testenv.Loopback()}, t.Output()
		return cmd
	}
	listening, dialing := command(listener, "listen"), command(dialer, "dial")
	pipe, err := listening.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, listening.Start())
	defer func() { assert.NoError(t, listening.Wait(), "the listener") }()
	said := bufio.NewReader(pipe)
	ticket, err := said.ReadString('\n')
	require.NoError(t, err)

	dialing.Stdin = strings.NewReader(ticket)
	out, err := dialing.Output()
	require.NoError(t, err, "the dialer")
	rest, _ := io.ReadAll(said) // what is missing shows below
	assert.Equal(t, "done\ndone\n", string(out)+string(rest))
}

func TestTodayTalksToEveryRelease(t *testing.T) {
	testenv.Slow(t)
	list, err := os.ReadFile("releases.txt")
	require.NoError(t, err)
	releases, today := strings.Fields(string(list)), buildPeer(t, "../..")
	require.NotEmpty(t, releases)
	for _, commit := range releases {
		t.Run(commit[:12], func(t *testing.T) {
			released := buildPeer(t, checkOut(t, commit))
			for _, transport := range []string{"shm", "tcp"} {
				t.Run(transport+"/today dials", func(t *testing.T) { converse(t, transport, released, today) })
				t.Run(transport+"/today listens", func(t *testing.T) { converse(t, transport, today, released) })
			}
		})
	}
}
