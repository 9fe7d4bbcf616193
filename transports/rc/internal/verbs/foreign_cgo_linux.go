package verbs

/*
#cgo LDFLAGS: -ldl
#cgo nocallback weft_call
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>

typedef uintptr_t word;
typedef struct { word value; int error; } weft_result;

// Every function that is called takes at most five integers or pointers, which the
// 64-bit calling conventions all pass in registers.
static weft_result weft_call(word f, word a, word b, word c, word d, word e) {
	weft_result r;
	errno = 0;
	r.value = ((word (*)(word, word, word, word, word))f)(a, b, c, d, e);
	r.error = errno;
	return r;
}

// The text of dlerror belongs to the thread, so it is fetched within the same call.
static word weft_open(const char *name, char *reason, size_t size) {
	void *library = dlopen(name, RTLD_NOW | RTLD_GLOBAL);
	if (!library)
		snprintf(reason, size, "%s", dlerror());
	return (word)library;
}

static word weft_symbol(word library, const char *name) { return (word)dlsym((void *)library, name); }
*/
import "C"

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/cure"
)

func cString(s string) *C.char { return (*C.char)(unsafe.Pointer(&append([]byte(s), 0)[0])) }

func openLibrary(name string) (symbol func(string) uintptr, err error) {
	var reason [256]byte
	library := C.weft_open(cString(name), (*C.char)(unsafe.Pointer(&reason[0])), C.size_t(len(reason)))
	if library == 0 {
		return nil, cure.With(errors.New(unix.ByteSliceToString(reason[:])),
			"install rdma-core (Debian: libibverbs1 and ibverbs-providers; Red Hat: libibverbs)")
	}
	return func(name string) uintptr { return uintptr(C.weft_symbol(library, cString(name))) }, nil
}

// invoke calls a C function. Its arguments must not point into Go's memory.
func invoke(f, a, b, c, d, e uintptr) (uintptr, unix.Errno) {
	r := C.weft_call(C.word(f), C.word(a), C.word(b), C.word(c), C.word(d), C.word(e))
	return uintptr(r.value), unix.Errno(r.error)
}
