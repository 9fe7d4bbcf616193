package uct_test

import (
	"errors"
	"fmt"

	"github.com/weft/weft/am"
	"github.com/weft/weft/transports/self"
	"github.com/weft/weft/uct"
)

// At this layer the program makes progress itself, and retries a send that is refused.
func Example() {
	received := false
	up := uct.Upcalls{
		Receive: func(id am.ID, header uint64, data []byte) (more bool) {
			fmt.Printf("%s, with id %d and header %d\n", data, id, header)
			received = true
			return true
		},
		Fail: check,
	}
	iface, err := uct.Open(self.Transport(), uct.Params{Accept: func(uct.EndpointOps) uct.Upcalls { return up }})
	check(err)
	defer func() { check(iface.Close()) }()

	address, err := iface.Address()
	check(err)
	endpoint, err := iface.Connect(address, up)
	check(err)

	send := func() error { return endpoint.AMShort(1, 42, []byte("hello")) }
	for err = send(); err == uct.ErrNoResource; err = send() {
		iface.Progress()
	}
	check(err)
	for !received {
		iface.Progress()
	}
	// Output: hello, with id 1 and header 42
}

// A transport that serves remote memory finds the region by its key, and checks every access.
func ExampleDomain() {
	var memory uct.Domain
	region, err := memory.Register([]byte("hello, world"), uct.RemoteRead)
	check(err)
	defer region.Close()

	data, err := memory.Find(region.Key()).Span(7, 5, uct.RemoteRead)
	check(err)
	fmt.Printf("read: %s\n", data)

	_, err = memory.Find(region.Key()).Span(7, 5, uct.RemoteWrite)
	fmt.Println("write denied:", errors.Is(err, uct.ErrAccess))
	// Output:
	// read: world
	// write denied: true
}

// check stands for the error handling of a real program.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
