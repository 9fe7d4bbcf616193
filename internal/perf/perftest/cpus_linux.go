package perftest

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/program"
)

// Pin keeps this process to the CPUs. Unless it is so already, the program starts again with the same
// arguments: only then does the runtime, and every thread, begin with the right number of them.
func (cpus CPUs) Pin() error {
	var wanted, present, granted unix.CPUSet
	for _, cpu := range cpus {
		wanted.Set(cpu)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.SchedGetaffinity(0, &present); err != nil || present == wanted {
		return os.NewSyscallError("sched_getaffinity", err)
	}
	self, err := program.Path()
	if err != nil {
		return err
	}
	// The kernel drops those that it does not have, as long as one is left.
	if unix.SchedSetaffinity(0, &wanted) != nil || unix.SchedGetaffinity(0, &granted) != nil || granted != wanted {
		err = errors.New("this process may not use all of those CPUs, or the machine lacks some")
	} else {
		err = fmt.Errorf("start again on those CPUs: %w", unix.Exec(self, os.Args, os.Environ()))
	}
	return errors.Join(err, os.NewSyscallError("sched_setaffinity", unix.SchedSetaffinity(0, &present)))
}
