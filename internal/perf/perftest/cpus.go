package perftest

import (
	"fmt"
	"strings"
)

// CPUs are the numbers of some processors.
type CPUs []int

// maxCPU is the last that a set of the kernel's usual size has.
const maxCPU = 1023

// ParseCPUs reads a list such as "0" or "2,3".
func ParseCPUs(list string) (cpus CPUs, err error) {
	for text := range strings.SplitSeq(list, ",") {
		var cpu int
		if parseCount(&cpu, text, 0, maxCPU) != nil {
			return nil, fmt.Errorf("want numbers of CPUs from 0 to %d, with commas between", maxCPU)
		}
		cpus = append(cpus, cpu)
	}
	return cpus, nil
}
