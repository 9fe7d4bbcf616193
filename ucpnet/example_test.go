package ucpnet_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"

	"github.com/weft/weft/ucpnet"
)

// Only the listener and the dialer differ from a program that uses package net.
func Example() {
	l, err := ucpnet.Listen("tcp", "127.0.0.1:0")
	check(err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "hello")
	})}
	go func() { _ = server.Serve(l) }()
	defer server.Close()

	client := &http.Client{Transport: &http.Transport{DialContext: new(ucpnet.Dialer).DialContext}}
	response, err := client.Get("http://" + l.Addr().String())
	check(err)
	defer response.Body.Close()
	_, err = io.Copy(os.Stdout, response.Body)
	check(err)
	// Output: hello
}

// A server that knows nothing of weft gets plain TCP.
func ExampleConn_Path() {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	defer l.Close()

	c, err := ucpnet.Dial("tcp", l.Addr().String())
	check(err)
	defer c.Close()
	fmt.Println(c.(*ucpnet.Conn).Path().Transport)
	// Output: plain
}

// check stands for the error handling of a real program.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
