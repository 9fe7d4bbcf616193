//go:build !cgo

package verbs

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/cure"
)

func openLibrary(string) (symbol func(string) uintptr, err error) {
	return nil, cure.With(errors.New("this program was built without cgo (CGO_ENABLED=0)"),
		"build it with CGO_ENABLED=1 and a C compiler; no RDMA headers are needed")
}

func invoke(_, _, _, _, _, _ uintptr) (uintptr, unix.Errno) { return 0, unix.ENOSYS }
