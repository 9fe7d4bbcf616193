// Weights brings a model from rank 0 to every process of a job, and has them compare checksums.
//
//	go build ./examples/weights
//	mpiexec -n 4 ./weights
package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"log"
	"slices"

	"github.com/weft/weft/group"
	"github.com/weft/weft/ucp"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	w, err := ucp.NewWorker(ucp.Config{})
	if err != nil {
		return err
	}
	defer w.Close()
	g, err := group.Join(ctx, w, group.Config{})
	if err != nil {
		return err
	}
	defer g.Close()

	weights, err := load(ctx, g)
	if err != nil {
		return err
	}
	sum := sha256.Sum256(weights)
	sums, err := g.Exchange(ctx, sum[:])
	if err != nil {
		return err
	}
	fmt.Printf("%v has %d MiB; same as rank 0's: %v\n", g, len(weights)>>20, slices.Equal(sums[0], sum[:]))
	return nil
}

// load makes the weights up at rank 0. Nobody else knows their size beforehand.
func load(ctx context.Context, g *group.Group) ([]byte, error) {
	if g.Rank() == 0 {
		weights := make([]byte, 32<<20)
		rand.Read(weights)
		return weights, g.Multicast(ctx, weights, group.MulticastOptions{})
	}
	m, err := g.Probe(ctx, 0)
	if err != nil {
		return nil, err
	}
	weights := make([]byte, m.Size())
	return weights, m.Recv(ctx, weights)
}
