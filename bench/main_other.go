//go:build !linux

package main

import (
	"fmt"
	"os"
)

func main() {
	fmt.Fprintln(os.Stderr, `bench: needs Linux, for UCX, network namespaces and CPU pinning; "weft perf" runs here`)
	os.Exit(1)
}
