package tests

import (
	"flag"
	"log"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/weft/weft/internal/rdmatest"
	"github.com/weft/weft/internal/testenv"
)

var seedFlag = flag.Uint64("seed", 0, "seed of the random tests; 0 picks one")

// Few tests send enough for shm to try its single copy by itself.
var singleCopy = flag.Bool("single-copy", false, "have shm read large messages from their sender's memory")

const singleCopyVariable = "WEFT_SHM_SINGLE_COPY"

// childMain is set where there are tests that run this binary as a peer. It
// returns only if this process is not such a peer.
var childMain = func() {}

func TestMain(m *testing.M) {
	childMain() // its settings are its parent's choice
	testenv.ClearSettings()
	if flag.Parse(); *singleCopy {
		if err := os.Setenv(singleCopyVariable, "always"); err != nil {
			log.Fatal(err)
		}
	}
	if rdmatest.InVM() {
		leaveOut(notInVM)
	}
	m.Run()
}

// seeded returns a random source for one goroutine, and logs how to get it again.
func seeded(t *testing.T) *rand.Rand {
	t.Helper()
	seed := *seedFlag
	if seed == 0 {
		seed = rand.Uint64()
	}
	t.Logf("-seed %d", seed)
	return rand.New(rand.NewPCG(seed, 0))
}
