//go:build linux

package transport_test

import (
	"context"
	"fmt"
	"time"

	"github.com/weft/weft/examples/transport"
	"github.com/weft/weft/ucp"
	"github.com/weft/weft/uct"
)

// Two workers that have no other transport meet by ticket.
func Example() {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()

	config := ucp.Config{Transports: []uct.Transport{transport.Transport()}}
	server, client := must(ucp.NewWorker(config)), must(ucp.NewWorker(config))
	defer server.Close()
	defer client.Close()

	listener := must(server.ListenByTicket())
	toServer := must(client.Dial(ctx, listener.Ticket()))
	toClient := must(listener.Accept(ctx))

	if err := toServer.Send(ctx, 1, []byte("hello")); err != nil {
		panic(err)
	}
	buf := make([]byte, 64)
	info := must(toClient.Recv(ctx, ucp.Match{Tag: 1}, buf))
	fmt.Printf("%s over %s\n", buf[:info.N], toClient.Plan().Routes[0].Transports[0])
	// Output: hello over unix
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
