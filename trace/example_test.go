package trace_test

import (
	"fmt"
	"log"
	"net/netip"
	"os"
	"time"

	"github.com/weft/weft/trace"
)

// A program can trace itself as well as any other. It needs root, or CAP_BPF and CAP_PERFMON.
func Example() {
	pid := os.Getpid()
	tracer, err := trace.Attach(pid)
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

// A program acts on a finding's cause and peer, and shows a person its text.
func ExampleFinding() {
	report := trace.Report{Verdict: []trace.Finding{{Cause: trace.LosingPacketsTo, Peer: netip.MustParseAddr("192.0.2.7")}}}

	for _, finding := range report.Verdict {
		if finding.Cause == trace.LosingPacketsTo {
			fmt.Printf("%v: take %v out of service\n", finding, finding.Peer)
		}
	}
	// Output: losing packets to 192.0.2.7: take 192.0.2.7 out of service
}
