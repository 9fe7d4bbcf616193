package trace_test

import (
	"fmt"
	"log"
	"os"
	"time"

	"github.com/weft/weft/trace"
)

// A program can trace itself as well as any other.
func Example() {
	tracer, err := trace.Attach(os.Getpid())
	if err != nil {
		log.Print(err) // it says what is missing
		return
	}
	defer tracer.Close()

	select {
	case <-time.After(10 * time.Second):
	case <-tracer.Exited():
	}

	report, err := tracer.Report()
	if err != nil {
		log.Print(err)
		return
	}
	for _, c := range report.Connections {
		fmt.Println(c.Remote, c.MeanRTT, c.Retransmitted)
	}
	for _, finding := range report.Verdict {
		fmt.Printf("%v: %s\n", finding, finding.Evidence)
	}
}
