package verbs

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/cure"
)

// function is one of the library's.
type function struct {
	name    string
	address uintptr // set by load
}

var functions []*function

func declare(name string) *function {
	f := &function{name: name}
	functions = append(functions, f)
	return f
}

var (
	getDeviceList  = declare("ibv_get_device_list")
	freeDeviceList = declare("ibv_free_device_list")
	openDevice     = declare("ibv_open_device")
	closeDevice    = declare("ibv_close_device")
	queryDevice    = declare("ibv_query_device")
	queryPort      = declare("ibv_query_port")
	queryGIDTable  = declare("_ibv_query_gid_table")
	getAsyncEvent  = declare("ibv_get_async_event")
	ackAsyncEvent  = declare("ibv_ack_async_event")
	eventText      = declare("ibv_event_type_str")
	statusText     = declare("ibv_wc_status_str")

	allocPD   = declare("ibv_alloc_pd")
	deallocPD = declare("ibv_dealloc_pd")
	regMR     = declare("ibv_reg_mr")
	deregMR   = declare("ibv_dereg_mr")
	createAH  = declare("ibv_create_ah")
	destroyAH = declare("ibv_destroy_ah")

	createChannel  = declare("ibv_create_comp_channel")
	destroyChannel = declare("ibv_destroy_comp_channel")
	createCQ       = declare("ibv_create_cq")
	destroyCQ      = declare("ibv_destroy_cq")
	getCQEvent     = declare("ibv_get_cq_event")
	ackCQEvents    = declare("ibv_ack_cq_events")

	createSRQ  = declare("ibv_create_srq")
	destroySRQ = declare("ibv_destroy_srq")
	createQP   = declare("ibv_create_qp")
	modifyQP   = declare("ibv_modify_qp")
	destroyQP  = declare("ibv_destroy_qp")
)

// load loads the library for the life of the process.
var load = sync.OnceValue(func() error { return loadFrom("libibverbs.so.1") })

func loadFrom(library string) error {
	if bits.UintSize != 64 {
		return errors.New("the verbs bindings need a 64-bit processor")
	}
	symbol, err := openLibrary(library)
	if err != nil {
		return fmt.Errorf("cannot load libibverbs: %w", err)
	}
	for _, f := range functions {
		address := symbol(f.name)
		if address == 0 {
			return cure.With(fmt.Errorf("%s lacks %s: rdma-core 32 or later is needed", library, f.name), "upgrade rdma-core")
		}
		f.address = address
	}
	return nil
}

// The next three keep alive, and off the stack, what their arguments point to.

//go:uintptrescapes
func (f *function) call(args ...uintptr) (uintptr, unix.Errno) {
	var a [5]uintptr
	copy(a[:], args)
	return invoke(f.address, a[0], a[1], a[2], a[3], a[4])
}

// create calls a function that returns an object, or NULL and sets errno.
//
//go:uintptrescapes
func (f *function) create(args ...uintptr) (uintptr, error) {
	object, errno := f.call(args...)
	if object == 0 {
		return 0, os.NewSyscallError(f.name, cmp.Or(errno, unix.EINVAL))
	}
	return object, nil
}

// do calls a function that returns zero or an error.
//
//go:uintptrescapes
func (f *function) do(args ...uintptr) error {
	result, errno := f.call(args...)
	return failure(f.name, result, errno)
}

// failure reads an int result. Providers differ: some return the error number, some
// its negative, and some -1 with errno set.
func failure(name string, result uintptr, errno unix.Errno) error {
	switch code := int32(result); {
	case code == 0:
		return nil
	case code != -1 || errno == 0:
		errno = unix.Errno(max(code, -code))
	}
	return os.NewSyscallError(name, errno)
}

func (f *function) text(code uint32) string {
	s, _ := f.call(uintptr(code))
	return unix.BytePtrToString(at[byte](s))
}

// at views the library's memory.
func at[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }
