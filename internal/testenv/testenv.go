// Package testenv keeps tests to this host, and apart from their user's settings. Its functions
// end the process if they fail, so that TestMain can call them.
package testenv

import (
	"log"
	"net"
	"os"
	"slices"
	"strings"
)

// ClearSettings removes weft's variables from the environment.
func ClearSettings() {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "WEFT_") {
			if err := os.Unsetenv(name); err != nil {
				log.Fatal(err)
			}
		}
	}
}

// Loopback returns the name of the loopback device.
func Loopback() string {
	devices, err := net.Interfaces()
	if err != nil {
		log.Fatal(err)
	}
	k := slices.IndexFunc(devices, func(d net.Interface) bool { return d.Flags&net.FlagLoopback != 0 })
	if k < 0 {
		log.Fatal("no loopback device")
	}
	return devices[k].Name
}
