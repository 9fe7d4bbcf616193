// Hello connects two workers on 127.0.0.1, sends a greeting from one to the
// other, and says which transport carried it.
//
//	go run ./examples/hello
//	WEFT_TRANSPORTS=tcp go run ./examples/hello
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/weft/weft/ucp"
)

const greeting ucp.Tag = 1

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()

	// One worker serves a whole process. These two stand for two processes.
	server, err := ucp.NewWorker(ucp.Config{})
	if err != nil {
		return err
	}
	defer server.Close()
	client, err := ucp.NewWorker(ucp.Config{})
	if err != nil {
		return err
	}
	defer client.Close()

	// They meet at a host:port, then move to the best transport that they share.
	listener, err := server.Listen("127.0.0.1:0")
	if err != nil {
		return err
	}
	toServer, err := client.Dial(ctx, listener.Addr().String())
	if err != nil {
		return err
	}
	toClient, err := listener.Accept(ctx)
	if err != nil {
		return err
	}

	// A started receive proceeds by itself, and takes the first message with its tag.
	buf := make([]byte, 64)
	recv := toClient.StartRecv(ucp.Match{Tag: greeting}, buf)
	if err := toServer.Send(ctx, greeting, []byte("hello, weft")); err != nil {
		return err
	}
	info, err := recv.Wait(ctx)
	if err != nil {
		return err
	}

	// The plan's first route is the one for the smallest tagged messages.
	route := toServer.Plan().Routes[0]
	fmt.Fprintf(out, "received %q over %s\n", buf[:info.N], route.Transports[0])
	return client.Shutdown(ctx)
}
