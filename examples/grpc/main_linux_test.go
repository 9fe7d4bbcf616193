package main

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/testenv"
)

const childVariable = "GRPC_EXAMPLE_CHILD"

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		main()
		return
	}
	m.Run()
}

func TestBetweenTwoProcesses(t *testing.T) {
	t.Setenv("WEFT_DEVICES", "lo")
	t.Setenv(childVariable, "1")
	server := exec.Command("/proc/self/exe", "serve", "127.0.0.1:0")
	server.Stderr = os.Stderr
	announced, err := server.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()
	line, err := bufio.NewReader(announced).ReadString('\n')
	require.NoError(t, err)
	address := strings.TrimSpace(strings.TrimPrefix(line, "serving at"))

	out, err := exec.Command("/proc/self/exe", "call", address).CombinedOutput()
	require.NoError(t, err, string(out))
	require.Equal(t, "connected over shm\nunary: \"hello\"\nstreaming: 22 messages echoed, the last of 2097152 bytes\n", string(out))

	t.Run("curl", func(t *testing.T) {
		_, err := exec.LookPath("curl")
		testenv.Need(t, "curl", err)
		curl := exec.Command("curl", "-q", "-sS", "--noproxy", "*", "--max-time", "60", "--http2-prior-knowledge",
			"-H", "content-type: application/grpc", "--data-binary", "@-", "http://"+address+"/grpc.testing.BenchmarkService/UnaryCall")
		curl.Stdin = strings.NewReader("\x00\x00\x00\x00\x06\x1a\x04\x12\x02hi") // a request whose payload is "hi"
		out, err := curl.CombinedOutput()
		require.NoError(t, err, string(out))
		require.Equal(t, "\x00\x00\x00\x00\x06\x0a\x04\x12\x02hi", string(out))
	})
}
