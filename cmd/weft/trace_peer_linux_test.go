package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/weft/weft/ucp"
)

const (
	tracePeerVariable = "WEFT_TEST_TRACED"

	traceStreamed ucp.Tag = 1
	tracePinged   ucp.Tag = 2

	traceMessageSize = 1024
	traceMaxPings    = 1_000_000
)

// With that variable set, this program is a process to be traced. It answers each line of input
// with one of output, and ends with its input or after two minutes.
func init() {
	if os.Getenv(tracePeerVariable) == "" {
		return
	}
	time.AfterFunc(2*time.Minute, func() { log.Fatal("the traced process has outlived its test") })
	go func() { // during init, this goroutine is tied to its thread
		var p tracePeer
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			var verb, object string
			must(fmt.Sscan(lines.Text(), &verb, &object))
			if err := p.obey(verb, object); err != nil {
				log.Fatal(lines.Text(), ": ", err)
			}
			fmt.Println("done")
		}
		os.Exit(0)
	}()
	select {}
}

type tracePeer struct{ endpoint *ucp.Endpoint }

func (p *tracePeer) obey(verb, object string) (err error) {
	ctx := context.Background()
	switch verb {
	case "name":
		return os.WriteFile("/proc/self/comm", []byte(object), 0)
	case "listen":
		go traceServe(must(must(ucp.NewWorker(ucp.Config{})).Listen(object)))
	case "dial":
		p.endpoint, err = must(ucp.NewWorker(ucp.Config{})).Dial(ctx, object)
	case "send":
		err = p.endpoint.Send(ctx, traceStreamed, []byte(object))
	case "stream": // lightly, with as many messages as that time has room for
		const pause = 5 * time.Millisecond
		for n := must(time.ParseDuration(object)) / pause; n > 0 && err == nil; n-- {
			time.Sleep(pause)
			err = p.endpoint.Send(ctx, traceStreamed, make([]byte, traceMessageSize))
		}
		if err == nil {
			err = p.ping(ctx)
		}
	case "ping": // flat out, for that time
		until := time.Now().Add(must(time.ParseDuration(object)))
		for n := 0; n < traceMaxPings && err == nil && time.Now().Before(until); n++ {
			err = p.ping(ctx)
		}
	default:
		err = os.ErrInvalid
	}
	return err
}

func (p *tracePeer) ping(ctx context.Context) error {
	if err := p.endpoint.Send(ctx, tracePinged, nil); err != nil {
		return err
	}
	_, err := p.endpoint.Recv(ctx, ucp.Match{Tag: tracePinged}, nil)
	return err
}

// traceServe takes one peer's messages and answers its pings, until it leaves.
func traceServe(l *ucp.Listener) {
	ctx, buf := context.Background(), make([]byte, traceMessageSize)
	endpoint := must(l.Accept(ctx))
	for {
		info, err := endpoint.Recv(ctx, ucp.Match{Ignore: ^ucp.Tag(0)}, buf)
		if err == nil && info.Tag == tracePinged {
			err = endpoint.Send(ctx, tracePinged, nil)
		}
		if err != nil {
			return
		}
	}
}
