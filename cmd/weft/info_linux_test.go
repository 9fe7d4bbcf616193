package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

const infoFilterVariable = "INFO_TEST_FILTER"

// Given a system call's number and a filter's verdict, this program runs its arguments under that filter.
func init() {
	var call, verdict uint32
	if n, _ := fmt.Sscan(os.Getenv(infoFilterVariable), &call, &verdict); n == 0 {
		return
	}
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
		{Code: unix.BPF_RET, K: verdict},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread() // the filter is this thread's
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		log.Fatal(err)
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		log.Fatal(errno)
	}
	log.Fatal(unix.Exec(os.Args[1], os.Args[1:], os.Environ()))
}

func infoFiltered(t *testing.T, call, verdict uint32, args ...string) infoReport {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, append([]string{binary, "info", "--json"}, args...)...)
	cmd.Env = append(os.Environ(), fmt.Sprintf("%s=%d %d", infoFilterVariable, call, verdict))
	return infoDecode(t, 0, cmd)
}

// infoIsolated runs the command in a new network namespace, which the lines for ip have set up.
func infoIsolated(t *testing.T, lines string, args ...string) *exec.Cmd {
	testenv.Need(t, "root, unshare and ip", exec.Command("unshare", "-n", "ip", "link").Run())
	cmd := exec.CommandContext(t.Context(), "unshare", append([]string{"-n", "sh", "-ec", `ip -batch -; exec "$@"`, "sh", binary, "info"}, args...)...)
	cmd.Stdin = strings.NewReader(lines)
	return cmd
}

func TestInfoJudgesEachNetworkDevice(t *testing.T) {
	const network = `link set lo up
link add good type veth peer name barred
link add bare type veth peer name local
link add down0 type veth peer name down1
link add cut type veth peer name down2
link set bare addrgenmode none
link set local addrgenmode none
address add 198.51.100.1/24 dev good
address add 198.51.100.2/24 dev barred
address add 203.0.113.1/24 dev cut
address add fe80::1/64 dev local nodad
link set good up
link set barred up
link set bare up
link set local up
link set cut up
`
	infoSetenv(t, "WEFT_DEVICES=^barred")
	r := infoDecode(t, 0, infoIsolated(t, network, "--json"))
	infoAssertSkip(t, r.PassedOver, "tcp down0", "is down", "ip link set")
	infoAssertSkip(t, r.PassedOver, "tcp bare", "no IP address", "ip address add")
	infoAssertSkip(t, r.PassedOver, "tcp local", "only a link-local address", "ip address add")
	infoAssertSkip(t, r.PassedOver, "tcp barred", `^not allowed by WEFT_DEVICES="\^barred"$`, "take it out of WEFT_DEVICES")

	usable := map[string]infoDevice{}
	for _, d := range infoFindTransport(t, r, "tcp").Devices {
		usable[d.Name] = d
	}
	require.Len(t, usable, 3)
	assert.Contains(t, usable["lo"].Detail, "127.0.0.1/8")
	assert.Contains(t, usable["good"].Detail, "198.51.100.1/24")
	assert.InEpsilon(t, 0.9*10e9/8, usable["good"].Cost.Bandwidth, 1e-9, "nine tenths of a veth's 10 Gb/s")
	assert.Equal(t, "203.0.113.1/24, no carrier", usable["cut"].Detail)

	stdout, err := infoIsolated(t, network).Output()
	require.NoError(t, err)
	assert.Regexp(t, `\ntcp .*down\d, down\d, down\d.*: the device is down\n    cure: `, string(stdout))
}

func TestInfoWithNoNetworkHasNoTCP(t *testing.T) {
	infoSetenv(t)
	r := infoDecode(t, 0, infoIsolated(t, "", "--json"))
	infoAssertSkip(t, r.PassedOver, "tcp lo", "is down", "ip link set")
	assert.Equal(t, "shm", r.Transports[len(r.Transports)-1].Name)
}

func TestInfoGivesTheCureForAPeerInAnotherNamespace(t *testing.T) {
	infoSetenv(t)
	l := infoListen(t, ucp.Config{Allow: "shm"}, ucp.ListenOptions{})
	r := infoDecode(t, exitFailure, infoIsolated(t, "link set lo up\n", "--json", l.Ticket()))
	assert.Contains(t, r.Error, "another network namespace")
	assert.Contains(t, r.Cures, "set WEFT_SHM_DIR at both ends to a directory that they share")

	t.Setenv("WEFT_SHM_DIR", t.TempDir())
	l = infoListen(t, ucp.Config{Allow: "shm"}, ucp.ListenOptions{})
	peer := infoDecode(t, 0, infoIsolated(t, "link set lo up\n", "--json", l.Ticket())).Peer
	assert.Equal(t, []string{"shm"}, peer.Plan[0].Transports)
}

func TestInfoTriesToReadAnotherProcess(t *testing.T) {
	infoSetenv(t)
	r := infoJSON(t, 0)
	if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); len(scope) > 0 && (scope[0] == '3' || scope[0] != '0' && os.Geteuid() != 0) {
		infoAssertSkip(t, r.PassedOver, "shm process_vm_readv", "Yama", "ptrace_scope|sysctl")
	} else {
		assert.Equal(t, "single copy by process_vm_readv", infoFindTransport(t, r, "shm").Detail)
	}

	const what = "shm process_vm_readv"
	for _, errno := range []unix.Errno{unix.EPERM, unix.ENOSYS} {
		r = infoFiltered(t, unix.SYS_PROCESS_VM_READV, unix.SECCOMP_RET_ERRNO|uint32(errno))
		infoAssertSkip(t, r.PassedOver, what, "seccomp filter forbids it: "+errno.Error(), "allow process_vm_readv")
		assert.Equal(t, "no single copy", infoFindTransport(t, r, "shm").Detail)
	}
	address := infoListen(t, ucp.Config{}, ucp.ListenOptions{}).Addr().String()
	for _, verdict := range []uint32{unix.SECCOMP_RET_KILL_PROCESS, unix.SECCOMP_RET_TRAP} {
		r = infoFiltered(t, unix.SYS_PROCESS_VM_READV, verdict, address)
		infoAssertSkip(t, r.Peer.PassedOver, what, "kills", "WEFT_SHM_SINGLE_COPY=never")
	}
	t.Setenv("WEFT_SHM_SINGLE_COPY", "never")
	r = infoFiltered(t, unix.SYS_PROCESS_VM_READV, unix.SECCOMP_RET_KILL_PROCESS)
	infoAssertSkip(t, r.PassedOver, what, `not allowed by WEFT_SHM_SINGLE_COPY="never"`, "unset")
}

func TestInfoAsAProgramThatCannotBeRead(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Lacks(t, os.ErrPermission)
	}
	infoSetenv(t)
	dir, err := os.MkdirTemp("", "weft") // another user cannot enter t.TempDir
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	require.NoError(t, os.Chmod(dir, 0o755))
	program := filepath.Join(dir, "weft")
	require.NoError(t, exec.Command("install", "-m", "711", binary, program).Run())

	const nobody = 65534
	cmd := exec.CommandContext(t.Context(), program, "info", "--json")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	infoAssertSkip(t, infoDecode(t, 0, cmd).PassedOver, "shm process_vm_readv", "not dumpable", "readable program")
}

func TestInfoInASandboxWithoutMemfd(t *testing.T) {
	infoSetenv(t)
	address := infoListen(t, ucp.Config{}, ucp.ListenOptions{}).Addr().String()
	r := infoFiltered(t, unix.SYS_MEMFD_CREATE, unix.SECCOMP_RET_ERRNO|uint32(unix.EPERM), address)
	for _, skips := range [][]infoSkip{r.PassedOver, r.Peer.PassedOver} {
		infoAssertSkip(t, skips, "shm", "memfd_create: operation not permitted", "allow memfd_create")
	}
	assert.Equal(t, []string{"tcp"}, r.Peer.Plan[0].Transports)
}

func TestInfoBuiltWithoutCgo(t *testing.T) {
	testenv.Slow(t)
	infoSetenv(t)
	program := filepath.Join(t.TempDir(), "weft")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", program, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	r := infoDecode(t, 0, exec.CommandContext(t.Context(), program, "info", "--json"))
	infoAssertSkip(t, r.PassedOver, "rc", "built without cgo", "CGO_ENABLED=1")
}
