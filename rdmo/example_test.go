package rdmo_test

import (
	"context"
	"fmt"

	"github.com/weft/weft/rdmo"
	"github.com/weft/weft/ucp"
)

// A writer appends to a log in the application's memory. One worker stands for both processes.
func Example() {
	ctx := context.Background()
	w, err := ucp.NewWorker(ucp.Config{})
	check(err)
	defer w.Close()
	region, err := w.Alloc(1<<20, ucp.RemoteRead|ucp.RemoteWrite|ucp.RemoteAtomic)
	check(err)
	defer region.Close()

	// The application sends each writer the region's id and an invitation, by any means.
	target, err := rdmo.Listen(w, "127.0.0.1:0")
	check(err)
	defer target.Close()
	id, err := target.Register(ctx, region)
	check(err)
	invitation, err := target.Admit(ctx)
	check(err)

	q, err := rdmo.Dial(ctx, w, invitation)
	check(err)
	defer q.Close()
	for _, record := range [][]byte{[]byte("one;"), []byte("two;")} {
		offset, err := q.Append(ctx, rdmo.Log{Region: id}, record, 0)
		check(err)
		fmt.Println("appended at", offset)
	}

	// All that lies before the tail is whole.
	tail, err := target.Wait(ctx, rdmo.Log{Region: id}, 0)
	check(err)
	fmt.Printf("%s\n", region.Bytes()[rdmo.TailSize:][:tail])
	// Output:
	// appended at 0
	// appended at 4
	// one;two;
}

// A helper carries out a scatter for the application. "weft rdmod" is one in a process of its own.
func ExampleOffload() {
	ctx := context.Background()
	w, err := ucp.NewWorker(ucp.Config{})
	check(err)
	defer w.Close()
	helper, err := rdmo.NewHelper(w, rdmo.HelperOptions{})
	check(err)
	defer helper.Close()
	ticket := helper.Ticket()

	region, err := w.Register([]byte("..........."), ucp.RemoteRead|ucp.RemoteWrite|ucp.RemoteAtomic)
	check(err)
	defer region.Close()
	target, err := rdmo.Offload(ctx, w, ticket)
	check(err)
	defer target.Close()
	id, err := target.Register(ctx, region)
	check(err)
	invitation, err := target.Admit(ctx)
	check(err)

	q, err := rdmo.Dial(ctx, w, invitation)
	check(err)
	defer q.Close()
	check(q.Scatter(ctx, []rdmo.Piece{{Region: id, Offset: 0, Data: []byte("one")}, {Region: id, Offset: 8, Data: []byte("two")}}, 0))

	check(target.Deregister(ctx, id))
	fmt.Printf("%s\n", region.Bytes())
	// Output: one.....two
}

// check stands for the error handling of a real program.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
