package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

var addresses atomic.Int32

// Address returns a loopback host:port for a listener that does not exist yet. The port is below those
// that the system deals out, and on Linux the host is this process's own, so nothing takes it meanwhile.
func Address() string {
	host, pid := "127.0.0.1", os.Getpid()
	if runtime.GOOS == "linux" {
		host = fmt.Sprintf("127.%d.%d.%d", 1+pid>>15, pid>>7&0xff, 1+pid&0x7f)
	}
	return fmt.Sprintf("%s:%d", host, 20000+2*(addresses.Add(1)%5000))
}

// Launchers are those that Launch knows.
var Launchers = []string{"mpich", "mpich by port", "openmpi"}

// ClearLauncher removes what a launcher that runs the tests has put in the environment.
func ClearLauncher() {
	for _, setting := range os.Environ() {
		name, _, _ := strings.Cut(setting, "=")
		if slices.ContainsFunc([]string{"PMI", "OMPI_", "SLURM_", "WORLD_SIZE", "JOB_COMPLETION_INDEX"}, func(p string) bool { return strings.HasPrefix(name, p) }) {
			_ = os.Unsetenv(name) // the name is a valid one
		}
	}
}

// Launch prepares a job of n processes on this host, under Debian's build of a launcher. Without that it
// skips the test, or fails it if CI_NO_SKIP is set.
func Launch(t *testing.T, launcher string, n int, command ...string) *exec.Cmd {
	words, env := []string{"mpiexec.mpich", "-launcher", "fork", "-localhost", "127.0.0.1", "-hosts", "127.0.0.1"}, "WEFT_GROUP_LISTEN=127.0.0.1:0"
	switch launcher {
	case "mpich by port":
		words = append(words, "-pmi-port")
	case "openmpi":
		words = []string{"mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "plm", "isolated", "--mca", "oob_tcp_if_include", Loopback()}
		env = "WEFT_GROUP_ROOT=" + Address()
	}
	_, err := exec.LookPath(words[0])
	Need(t, "a launcher", err)
	cmd := exec.CommandContext(t.Context(), words[0], slices.Concat(words[1:], []string{"-n", strconv.Itoa(n)}, command)...)
	cmd.Env = append(os.Environ(), env, "WEFT_DEVICES="+Loopback(), "GORACE=atexit_sleep_ms=0")
	return cmd
}
