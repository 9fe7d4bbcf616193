// Consumer uses weft from another module. It starts a copy of itself as the
// sender (over self, a goroutine), and verifies every byte that it receives.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/weft/weft/ucp"
)

var (
	transport = flag.String("transport", "tcp", "the transport that must carry the data")
	top       = flag.Int("top", 1<<30, "the largest message, in bytes")
	sender    = flag.Bool("sender", false, "send to the ticket on standard input")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	defer cancel()
	w, err := ucp.NewWorker(ucp.Config{Allow: *transport})
	if err != nil {
		return err
	}
	defer w.Close()

	if *sender {
		ticket, err := io.ReadAll(os.Stdin)
		if err != nil {
			return err
		}
		return dialAndSend(ctx, w, string(ticket))
	}

	l, err := w.Listen("127.0.0.1:0")
	if err != nil {
		return err
	}
	sent := make(chan error, 1)
	go func() {
		err := runSender(ctx, w, l.Ticket())
		if err != nil {
			cancel()
		}
		sent <- err
	}()
	if err = acceptAndReceive(ctx, l); err != nil {
		cancel()
	}
	if err := errors.Join(err, <-sent); err != nil {
		return err
	}
	fmt.Printf("verified 0 to %d bytes over %s\n", *top, *transport)
	return nil
}

func runSender(ctx context.Context, w *ucp.Worker, ticket string) error {
	if *transport == "self" {
		return dialAndSend(ctx, w, ticket)
	}
	cmd := exec.CommandContext(ctx, os.Args[0], append(os.Args[1:], "-sender")...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(ticket), os.Stderr
	return cmd.Run()
}

func dialAndSend(ctx context.Context, w *ucp.Worker, ticket string) error {
	e, err := w.Dial(ctx, ticket)
	if err != nil {
		return err
	}
	defer e.Close()
	if err := eachStream(ctx, e, send); err != nil {
		return err
	}
	return e.Shutdown(ctx)
}

func acceptAndReceive(ctx context.Context, l *ucp.Listener) error {
	e, err := l.Accept(ctx)
	if err != nil {
		return err
	}
	defer e.Close()
	if err := eachStream(ctx, e, receive); err != nil {
		return err
	}
	if info, err := e.Recv(ctx, ucp.Any(), nil); err != io.EOF {
		return errors.Join(fmt.Errorf("got %d bytes after the last message, want io.EOF", info.Size), err)
	}
	return nil
}
