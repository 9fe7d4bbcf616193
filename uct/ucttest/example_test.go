package ucttest_test

import (
	"fmt"
	"slices"

	"github.com/weft/weft/transports/self"
	"github.com/weft/weft/uct/ucttest"
)

// A test calls Run. Any other program takes the results one by one.
func ExampleSuite() {
	suite := ucttest.Suite{
		Transport: self.Transport(),
		Only:      func(name string) bool { return slices.Contains([]string{"am/short", "am/order"}, name) },
	}
	for result := range suite.Results() {
		if result.Err != nil {
			fmt.Printf("FAIL %s, with seed %d: %v\n", result.Name, result.Seed, result.Err)
		} else {
			fmt.Println("ok", result.Name)
		}
	}
	// Output:
	// ok open
	// ok am/short
	// ok am/order
}
