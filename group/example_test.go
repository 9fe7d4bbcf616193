package group_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/weft/weft/group"
	"github.com/weft/weft/ucp"
)

// Rank 0 multicasts to the others.
func Example() {
	launch(3, func(ctx context.Context, w *ucp.Worker, config group.Config) {
		g, err := group.Join(ctx, w, config)
		check(err)
		defer g.Close()

		if g.Rank() == 0 {
			err = g.Multicast(ctx, []byte("the weights"), group.MulticastOptions{})
			check(err)
		} else {
			m, err := g.Probe(ctx, 0)
			check(err)
			weights := make([]byte, m.Size())
			err = m.Recv(ctx, weights)
			check(err)
			fmt.Printf("rank %d has %s\n", g.Rank(), weights)
		}
	})
	// Unordered output:
	// rank 1 has the weights
	// rank 2 has the weights
}

// One member leaves before a barrier, and the others go on without it.
func ExampleGroup_Reform() {
	launch(3, func(ctx context.Context, w *ucp.Worker, config group.Config) {
		g, err := group.Join(ctx, w, config)
		check(err)
		defer g.Close()
		if g.Rank() == 1 {
			return
		}

		err = g.Barrier(ctx)
		if fault, ok := errors.AsType[*group.MemberError](err); ok {
			survivors, err := g.Reform(ctx)
			check(err)
			defer survivors.Close()
			fmt.Println(survivors.Size(), "go on without rank", fault.Rank)
		}
	})
	// Output:
	// 2 go on without rank 1
	// 2 go on without rank 1
}

// launch runs each member in a goroutine, where a launcher would start a process. Under one,
// the zero Config is enough.
func launch(size int, member func(context.Context, *ucp.Worker, group.Config)) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	root, job := free.Addr().String(), rand.Text()
	check(free.Close())

	var members sync.WaitGroup
	for rank := range size {
		members.Go(func() {
			w, err := ucp.NewWorker(ucp.Config{})
			check(err)
			defer w.Close()
			member(context.Background(), w, group.Config{Rank: rank, Size: size, Root: root, Job: job})
		})
	}
	members.Wait()
}

// check stands for the error handling of a real program.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
