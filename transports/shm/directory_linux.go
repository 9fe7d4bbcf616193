package shm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const dirVariable = "WEFT_SHM_DIR"

// maxSocketPath is the longest path that a Unix socket address holds.
const maxSocketPath = 107

// directory is where sockets are put for peers in other network namespaces. The
// zero directory is not set.
type directory struct {
	name string
	file *os.File
}

func openDirectory() (directory, error) {
	name := os.Getenv(dirVariable)
	if name == "" {
		return directory{}, nil
	}
	name, err := filepath.Abs(name)
	if err != nil {
		return directory{}, fmt.Errorf("shm: %s: %w", dirVariable, err)
	}
	file, err := os.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return directory{}, fmt.Errorf("shm: %s: %w", dirVariable, err)
	}
	return directory{name: name, file: file}, nil
}

func (d directory) set() bool { return d.file != nil }

// path returns a path to an entry that fits in a socket address, however deep the
// directory lies.
func (d directory) path(entry string) string {
	if path := filepath.Join(d.name, entry); len(path) <= maxSocketPath {
		return path
	}
	return fmt.Sprintf("/proc/self/fd/%d/%s", d.file.Fd(), entry)
}

// listen makes a socket that any user may reach: the secret decides who is admitted.
// It gets its name only once it listens, so that no sweep takes it for stale.
func (d directory) listen(name string) (int, error) {
	d.sweep()
	draft := d.path("." + name)
	fd, err := listenSocket(draft)
	if err != nil {
		return -1, fmt.Errorf("%s=%s: %w", dirVariable, d.name, err)
	}
	if err = os.Chmod(draft, 0o666); err == nil {
		err = os.Rename(draft, d.path(name))
	}
	if err != nil {
		discard(fd)
		return -1, errors.Join(fmt.Errorf("%s=%s: %w", dirVariable, d.name, err), os.Remove(draft))
	}
	return fd, nil
}

// sweep removes the sockets that killed processes left, as far as it is allowed to.
func (d directory) sweep() {
	entries, _ := os.ReadDir(d.name)
	for _, entry := range entries {
		name := entry.Name()
		if entry.Type() != fs.ModeSocket || !strings.HasPrefix(name, socketPrefix) || len(name) != len(address{}.socketName()) {
			continue
		}
		if fd, err := dialSocket(d.path(name)); err == nil {
			discard(fd)
		} else if errors.Is(err, unix.ECONNREFUSED) {
			_ = d.remove(name)
		}
	}
}

func (d directory) remove(name string) error {
	if !d.set() {
		return nil
	}
	if err := os.Remove(d.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (d directory) close() error {
	if !d.set() {
		return nil
	}
	return d.file.Close()
}
