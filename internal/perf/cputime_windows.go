package perf

import (
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// cpuTime returns the user and system time of this process so far.
func cpuTime() (time.Duration, error) {
	var created, exited, kernel, user windows.Filetime
	if err := windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &kernel, &user); err != nil {
		return 0, os.NewSyscallError("GetProcessTimes", err)
	}
	return span(kernel) + span(user), nil
}

// span reads t as a length of time; its Nanoseconds method would read a date.
func span(t windows.Filetime) time.Duration {
	return (time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime)) * 100 * time.Nanosecond
}
