package am_test

import (
	"errors"
	"fmt"

	"github.com/weft/weft/am"
)

// A program that works on package uct dispatches its own messages. The type parameter is
// whatever it calls an endpoint.
func ExampleTable() {
	const greeting am.ID = 1

	var handlers am.Table[string]
	handlers.Set(greeting, func(from string, header uint64, data []byte) error {
		fmt.Printf("%s from %s, with header %d\n", data, from, header)
		return nil
	})

	for _, id := range []am.ID{greeting, 2} {
		if err := handlers.Dispatch("node7", id, 42, []byte("hello")); errors.Is(err, am.ErrNoHandler) {
			fmt.Println("no handler for id", id)
		}
	}
	// Output:
	// hello from node7, with header 42
	// no handler for id 2
}

// A handler's data is the transport's again when the handler returns. Keep saves it for later.
func ExamplePool_Keep() {
	var pool am.Pool
	data := []byte("first")
	kept := pool.Keep(data)
	defer kept.Release()

	copy(data, "later") // the transport reuses its buffer
	fmt.Printf("%s\n", kept.Bytes())
	// Output: first
}
