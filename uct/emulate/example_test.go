package emulate_test

import (
	"fmt"
	"slices"

	"github.com/weft/weft/am"
	"github.com/weft/weft/transports/self"
	"github.com/weft/weft/uct"
	"github.com/weft/weft/uct/emulate"
)

// The transport self can only send a message. Opened here, it also matches tags.
func ExampleOpen() {
	up := uct.Upcalls{Receive: func(am.ID, uint64, []byte) bool { return true }, Fail: check}
	iface, err := emulate.Open(self.Transport(), uct.Params{Accept: func(uct.EndpointOps) uct.Upcalls { return up }})
	check(err)
	defer func() { check(iface.Close()) }()

	address, err := iface.Address()
	check(err)
	endpoint, err := iface.Connect(address, up)
	check(err)
	fmt.Println("emulated:", slices.Contains(endpoint.Emulated, "TagShort"))

	buf, received := make([]byte, 64), false
	check(iface.TagRecv(&uct.TagRecv{Tag: 7, Buf: buf, Done: func(info uct.TagInfo, err error) {
		check(err)
		fmt.Printf("%s, with tag %d\n", buf[:info.N], info.Tag)
		received = true
	}}))

	send := func() error { return endpoint.TagShort(7, []byte("hello")) }
	for err = send(); err == uct.ErrNoResource; err = send() {
		iface.Progress()
	}
	check(err)
	for !received {
		iface.Progress()
	}
	// Output:
	// emulated: true
	// hello, with tag 7
}

// check stands for the error handling of a real program.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
