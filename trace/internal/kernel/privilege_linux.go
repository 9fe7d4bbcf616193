package kernel

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// CheckPrivilege names the capabilities that the caller lacks for tracing, in an
// error that matches os.ErrPermission. The kernel may refuse a caller that passes.
func CheckPrivilege() error {
	var sets [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	effective := uint64(sets[1].Effective)<<32 | uint64(sets[0].Effective)
	if effective&(1<<unix.CAP_SYS_ADMIN) != 0 {
		return nil // it stands for both
	}
	var missing []string
	if effective&(1<<unix.CAP_BPF) == 0 {
		missing = append(missing, "CAP_BPF")
	}
	if effective&(1<<unix.CAP_PERFMON) == 0 {
		missing = append(missing, "CAP_PERFMON")
	}
	if missing == nil {
		return nil
	}
	return fmt.Errorf("missing %s, which root has: %w", strings.Join(missing, " and "), os.ErrPermission)
}
