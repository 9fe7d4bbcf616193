package rc_test

import (
	"context"
	"fmt"

	"github.com/weft/weft/transports/rc"
	"github.com/weft/weft/ucp"
	"github.com/weft/weft/uct"
)

// rc is among the default transports. With no other, a host that lacks RDMA gives an error, where
// it would have fallen back to TCP. This example needs the port that it names.
func ExampleTransport() {
	ctx := context.Background()
	config := ucp.Config{Transports: []uct.Transport{rc.Transport()}, Devices: "mlx5_0:1"}
	server, err := ucp.NewWorker(config)
	check(err)
	defer server.Close()
	client, err := ucp.NewWorker(config)
	check(err)
	defer client.Close()

	listener, err := server.ListenByTicket()
	check(err)
	toServer, err := client.Dial(ctx, listener.Ticket())
	check(err)
	toClient, err := listener.Accept(ctx)
	check(err)

	buf := make([]byte, 64)
	recv := toClient.StartRecv(ucp.Any(), buf)
	check(toServer.Send(ctx, 1, []byte("hello")))
	info, err := recv.Wait(ctx)
	check(err)
	fmt.Printf("%s over %s\n", buf[:info.N], toClient.Plan().Routes[0].Transports[0])
}

// check stands for the error handling of a real program.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
