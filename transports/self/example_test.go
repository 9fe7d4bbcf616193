package self_test

import (
	"context"
	"fmt"

	"github.com/weft/weft/transports/self"
	"github.com/weft/weft/ucp"
	"github.com/weft/weft/uct"
)

// A worker that dials its own listener takes self. It is among the default transports, and here
// the only one.
func ExampleTransport() {
	ctx := context.Background()
	w, err := ucp.NewWorker(ucp.Config{Transports: []uct.Transport{self.Transport()}})
	check(err)
	defer w.Close()

	listener, err := w.ListenByTicket()
	check(err)
	out, err := w.Dial(ctx, listener.Ticket())
	check(err)
	in, err := listener.Accept(ctx)
	check(err)

	buf := make([]byte, 64)
	recv := in.StartRecv(ucp.Any(), buf)
	check(out.Send(ctx, 1, []byte("hello")))
	info, err := recv.Wait(ctx)
	check(err)
	fmt.Printf("%s over %s\n", buf[:info.N], in.Plan().Routes[0].Transports[0])
	// Output: hello over self
}

// check stands for the error handling of a real program.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
