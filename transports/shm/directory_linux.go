package shm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/setting"
)

var dirVariable = setting.ShmDir.Name

// maxSocketPath is the longest path that a Unix socket address holds.
const maxSocketPath = 107

// directory is where sockets are put for peers in other network namespaces. The
// zero directory is not set.
type directory struct {
	name string
	file *os.File
}

func openDirectory() (directory, error) {
	name, err := setting.ShmDir.Get()
	if err != nil {
		return directory{}, fmt.Errorf("shm: %w", err)
	} else if name == "" {
		return directory{}, nil
	}
	file, err := os.OpenFile(name, unix.O_PATH|unix.O_DIRECTORY, 0)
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

const (
	draftPrefix = "."
	// maxDrafts bounds how often listen starts again because another's sweep took its draft.
	maxDrafts = 8
)

// listen makes a socket that any user may reach: the secret decides who is admitted.
func (d directory) listen(name string) (fd int, err error) {
	d.sweep()
	for range maxDrafts {
		if fd, err = d.publish(name); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err != nil {
		return -1, fmt.Errorf("%s=%s: %w", dirVariable, d.name, err)
	}
	return fd, nil
}

// publish gives a socket its name only once it listens. Until then a sweep may take it for
// stale, and the renaming shows whether one has.
func (d directory) publish(name string) (int, error) {
	draft := d.path(draftPrefix + name)
	fd, err := listenSocket(draft)
	if err == nil {
		if err = os.Chmod(draft, 0o666); err == nil {
			err = os.Rename(draft, d.path(name))
		}
		if err == nil {
			return fd, nil
		}
		discard(fd)
	}
	_ = os.Remove(draft) // there may be none
	return -1, err
}

// sweep removes the sockets that killed processes left, as far as it is allowed to.
func (d directory) sweep() {
	entries, _ := os.ReadDir(d.name)
	for _, entry := range entries {
		name := entry.Name()
		final := strings.TrimPrefix(name, draftPrefix)
		if entry.Type() != fs.ModeSocket || !strings.HasPrefix(final, socketPrefix) || len(final) != len(address{}.fileName()) {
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
