package tcp_test

import (
	"context"
	"fmt"

	"github.com/weft/weft/transports/tcp"
	"github.com/weft/weft/ucp"
	"github.com/weft/weft/uct"
)

// tcp is among the default transports. With no other, it carries the data within a host too.
func ExampleTransport() {
	ctx := context.Background()
	config := ucp.Config{Transports: []uct.Transport{tcp.Transport()}}
	server, err := ucp.NewWorker(config)
	check(err)
	defer server.Close()
	client, err := ucp.NewWorker(config)
	check(err)
	defer client.Close()

	listener, err := server.Listen("127.0.0.1:0")
	check(err)
	toServer, err := client.Dial(ctx, listener.Addr().String())
	check(err)
	toClient, err := listener.Accept(ctx)
	check(err)

	buf := make([]byte, 64)
	recv := toClient.StartRecv(ucp.Any(), buf)
	check(toServer.Send(ctx, 1, []byte("hello")))
	info, err := recv.Wait(ctx)
	check(err)
	fmt.Printf("%s over %s\n", buf[:info.N], toClient.Plan().Routes[0].Transports[0])
	// Output: hello over tcp
}

// check stands for the error handling of a real program.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
