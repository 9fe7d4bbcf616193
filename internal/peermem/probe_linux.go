package peermem

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/cure"
	"github.com/weft/weft/internal/program"
	"github.com/weft/weft/internal/setting"
)

const (
	// calling is what the child writes before its first read.
	calling = "calling\n"
	// patience ends a child that lingers because a filter has killed only the thread that read.
	patience = 5 * time.Second
)

// Probe starts this program again, with args and one argument more, for it to pass to Serve.
// The child reads this process, since Yama would let a parent read its child and no other peer.
// forbidden says why it could not, with the cure. err says that the probe could not tell.
func Probe(ctx context.Context, args ...string) (forbidden, err error) {
	self, err := program.Path()
	if err != nil {
		return nil, err
	}
	word := new(rand.Uint64())
	var pinner runtime.Pinner
	pinner.Pin(word)
	defer pinner.Unpin()

	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	child := exec.CommandContext(limited, self, append(args, strconv.FormatUint(addressOf(word), 10))...)
	child.Stdin = new(bytes.Buffer) // there may be no /dev/null
	output, err := child.Output()
	answer, called := bytes.CutPrefix(output, []byte(calling))
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case called && len(answer) == 0:
		return cure.With(errors.New("a seccomp filter kills the process that calls it"),
			"set "+setting.ShmSingleCopy.Name+"=never, or a large message may end its receiver"), nil
	case err != nil:
		return nil, fmt.Errorf("the second process: %w", err)
	}
	var own, parent unix.Errno
	var got uint64
	switch _, err := fmt.Sscan(string(answer), &own, &parent, &got); {
	case err != nil:
		return nil, fmt.Errorf("the second process's answer: %w", err)
	case parent != 0:
		return blame(own, parent), nil
	case got != *word:
		return nil, errors.New("the second process read the wrong word")
	}
	return nil, nil
}

// Serve is the child's side of Probe. w is its standard output.
func Serve(w io.Writer, arg string) error {
	address, err := strconv.ParseUint(arg, 10, 64)
	if err != nil {
		return err
	}
	word := new(uint64)
	var pinner runtime.Pinner
	pinner.Pin(word)
	defer pinner.Unpin()

	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // at worst, a filter that kills leaves a core file
	if _, err := io.WriteString(w, calling); err != nil {
		return err
	}
	dst := make([]byte, wordSize)
	_, own := Read(os.Getpid(), dst, addressOf(word), addressOf(word))
	got, parent := Read(os.Getppid(), dst, address, address)
	_, err = fmt.Fprintf(w, "%d %d %d\n", own, parent, got)
	return err
}

// blame finds what refused the read of the parent. No rule about tracing keeps a process from
// reading itself, so if that fails too, the call itself is barred.
func blame(own, parent unix.Errno) error {
	because := func(reason, advice string) error { return cure.With(fmt.Errorf("%s: %w", reason, parent), advice) }
	filtered, _ := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0)
	dumpable, dumpableErr := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0)
	yama, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // absent without Yama
	switch scope := strings.TrimSpace(string(yama)); {
	case own == unix.ENOSYS && filtered == 0:
		return because("the kernel lacks it", "use a kernel with CONFIG_CROSS_MEMORY_ATTACH")
	case own != 0:
		return because("a seccomp filter forbids it", "allow process_vm_readv in the filter (Docker: --cap-add SYS_PTRACE)")
	case dumpableErr == nil && dumpable != 1:
		return because("this process is not dumpable", "run a readable program that has no set-user-ID bit or file capabilities")
	case scope == "3":
		return because("Yama forbids it, as kernel.yama.ptrace_scope is 3", "set that to 0 in /etc/sysctl.d, and reboot")
	case scope == "1" || scope == "2":
		return because("Yama forbids it, as kernel.yama.ptrace_scope is "+scope,
			"sysctl kernel.yama.ptrace_scope=0, which lets a user's processes trace one another")
	}
	return because("the kernel refuses it", "let this program trace its own kind in the SELinux or AppArmor policy")
}
