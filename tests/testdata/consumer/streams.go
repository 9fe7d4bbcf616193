package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/weft/weft/ucp"
)

const streams = 16

// A stream is one goroutine's messages. Its number is the upper half of their
// tags. Receives ignore the lower half, which counts them, so any disorder shows.
type stream int

func (s stream) tag(i int) ucp.Tag { return ucp.Tag(s)<<32 | ucp.Tag(i) }

// sizes mixes large messages with small ones. Only stream 0 goes up to the top.
func (s stream) sizes() []int {
	sizes := []int{0}
	for n := 1; n <= min(*top, 1<<20); n *= 2 {
		sizes = append(sizes, n-1, n, n+1)
	}
	if s == 0 {
		for n := *top; n > 1<<20; n /= 32 {
			sizes = append(sizes, n)
		}
	}
	rand.New(rand.NewPCG(uint64(s), 0)).Shuffle(len(sizes), func(i, j int) { sizes[i], sizes[j] = sizes[j], sizes[i] })
	return append(sizes, 0)
}

// content is what all messages are cut from. Its period is a prime, so that a
// piece in the wrong place shows.
const period = 1_000_003

var content = func() []byte {
	b := make([]byte, period)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return bytes.Repeat(b, 2)
}()

// cycle returns one period of message i.
func (s stream) cycle(i int) []byte { return content[(int(s)*1000+i)*61%period:][:period] }

func eachStream(ctx context.Context, e *ucp.Endpoint, f func(context.Context, *ucp.Endpoint, stream) error) error {
	plan := e.Plan()
	if len(plan.Routes) == 0 || slices.ContainsFunc(plan.Routes, func(r ucp.Route) bool {
		return !slices.Equal(r.Transports, []string{*transport})
	}) {
		return fmt.Errorf("want %s alone, but the plan is:\n%v", *transport, plan)
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var wg sync.WaitGroup
	for s := range stream(streams) {
		wg.Go(func() {
			if err := f(ctx, e, s); err != nil {
				cancel(fmt.Errorf("stream %d: %w", s, err))
			}
		})
	}
	wg.Wait()
	return context.Cause(ctx)
}

// send starts all its messages before it waits, so small ones chase large ones.
func send(ctx context.Context, e *ucp.Endpoint, s stream) error {
	var requests []ucp.Request
	for i, size := range s.sizes() {
		b := make([]byte, size)
		for piece := range slices.Chunk(b, period) {
			copy(piece, s.cycle(i))
		}
		requests = append(requests, e.StartSend(s.tag(i), b))
	}
	for i, r := range requests {
		if _, err := r.Wait(ctx); err != nil {
			return fmt.Errorf("message %d: %w", i, err)
		}
	}
	return nil
}

func receive(ctx context.Context, e *ucp.Endpoint, s stream) error {
	sizes := s.sizes()
	buf := make([]byte, slices.Max(sizes))
	for i, size := range sizes {
		info, err := e.Recv(ctx, ucp.Match{Tag: s.tag(0), Ignore: 1<<32 - 1}, buf)
		if err != nil {
			return fmt.Errorf("message %d: %w", i, err)
		}
		if info.Tag != s.tag(i) || info.N != size {
			return fmt.Errorf("got tag %#x with %d bytes, want %#x with %d", info.Tag, info.N, s.tag(i), size)
		}
		for piece := range slices.Chunk(buf[:size], period) {
			if !bytes.HasPrefix(s.cycle(i), piece) {
				return fmt.Errorf("message %d, of %d bytes, is damaged", i, size)
			}
		}
	}
	return nil
}
