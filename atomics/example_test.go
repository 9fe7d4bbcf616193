package atomics_test

import (
	"fmt"

	"github.com/weft/weft/atomics"
)

// A transport without atomics of its own sends the instruction, and the target applies it.
// Programs only need an Op, for ucp.Remote's Atomic64 and Atomic32.
func ExampleInstruction() {
	message := atomics.Instruction{Op: atomics.Add, Width: 8, Value: 5}.Append(nil)

	word := make([]byte, 8) // the target's memory, which must be aligned to the width
	in, err := atomics.Parse(message)
	check(err)
	fmt.Println("it held", in.Apply(word))
	fmt.Println("it held", in.Apply(word))
	// Output:
	// it held 0
	// it held 5
}

// check stands for the error handling of a real program.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
