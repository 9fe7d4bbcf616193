// Package program finds the running program, for starting it again.
package program

import (
	"os"
	"os/exec"
	"path/filepath"
)

// Path returns the path of the running program. Without /proc, as in a bare chroot, it goes
// by the name that the program was started with.
func Path() (string, error) {
	path, err := os.Executable()
	if err == nil {
		return path, nil
	}
	if path, lookErr := exec.LookPath(os.Args[0]); lookErr == nil {
		return filepath.Abs(path)
	}
	return "", err
}
