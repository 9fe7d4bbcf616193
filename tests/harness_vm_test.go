package tests

import (
	"flag"
	"log"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/weft/weft/internal/rdmatest"
	"github.com/weft/weft/ucp"
	"github.com/weft/weft/uct"
)

// This file fits the suite to the VM that rdma-vm boots, where it runs over rc alone.

// notInVM are patterns for -test.skip. What they match runs outside the VM.
var notInVM = []string{
	// These run the go command, which is too slow under emulation.
	"^Test(Layer|Program)",
	// This is about self.
	"^TestWorkerShutdownWithBothEnds$",
	// These are about TCP ports and streams.
	"^Test(Junk|DamagedHandshakes|Stream(Cut|Damaged)|SilentConnections|DialReaches|AddressForms)",
	// This makes a thousand connections, which would take longer than all the rest.
	"^TestBacklogIsBounded$",
	// These repeat one step many thousands of times, to weigh ucp's own heap.
	"^Test(AbandonedRequests|CancelledSendsDoNotPileUp|UnexpectedMemoryStaysInBound)",
	"^TestFloodFromAnotherProcessStaysInBound$/(empty|announcements)",
	// A call on an endpoint that has already ended never reaches the transport.
	"^TestCloseAgainstEveryBlockingCall$/./^before$",
	// To a transport, a probe or a wait is a receive.
	"^TestCloseAgainstEveryBlockingCall$/././^(Probe|Wait)$",
	"^TestSizesAroundEveryThreshold$/./probed",
	"^TestTruncation$/probed",
	// These are settled within ucp, and their many connections are slow to make.
	"^Test(Discard|SpentMessage|MessageRecvStartsNothing|CloseClosesMessages|BudgetIsReturned)",
	"^Test(RendezvousThreshold|WorkerCloseAgainstItsOwn|ListenerClose$|TicketDiesWithListener)",
	"^TestBestCommonTransportIsChosen$/tcp",
	"^Test(Handler|BlockedHandlers|NoHandler|AnIDHasOne|WaitingMessagesGo|WorkerCloseDoesNotWaitForHandlers)",
	"^Test(KeptMessageStays|ReleaseWithout|Unhandled|TooLarge|MaxAMSize|RefusedMessages)",
	"^Test(Queue|CancelQueued|Collectors|Scopes|WaitNotices|Views|TryProbe|InvalidAtomics|EndedContextStartsNoAccess)",
	"^Test(Threshold|Other|Unknown)(Spellings|Settings|Value)",
	"^Test(BlockedHook|HooksContext|ShutdownRefusesAccesses)",
	// This is about shm.
	"^TestLocalPeerMapsAllocMemory$",
}

// leaveOut adds to -test.skip. Unlike t.Skip that reports nothing, so any skip that is
// reported in the VM is a mistake.
func leaveOut(patterns []string) {
	skip := flag.Lookup("test.skip").Value
	if own := skip.String(); own != "" {
		patterns = append([]string{own}, patterns...)
	}
	if err := skip.Set(strings.Join(patterns, "|")); err != nil {
		log.Fatal(err)
	}
}

// scaled is full or, under emulation, inVM.
func scaled[T any](full, inVM T) T {
	if rdmatest.InVM() {
		return inVM
	}
	return full
}

var workersMade atomic.Uint32

// nextDevices are those of the next worker. In the VM the ports take turns, so two
// workers made in a row meet on loopback and then talk across the cable.
func nextDevices() string {
	if !rdmatest.InVM() {
		return loopback()
	}
	return loopback() + "," + []string{rdmatest.Port0, rdmatest.Port1}[workersMade.Add(1)%2]
}

// betweenHosts lacks shm, and its tcp is no wider than the cable, as loopback would be. So
// workers that are free to choose take rc.
func betweenHosts() []uct.Transport {
	all := slices.DeleteFunc(ucp.DefaultTransports(), func(t uct.Transport) bool { return t.Name == "shm" })
	tcp := &all[slices.IndexFunc(all, func(t uct.Transport) bool { return t.Name == "tcp" })]
	open := tcp.Open
	tcp.Open = func(p uct.Params) (uct.IfaceOps, error) {
		ops, err := open(p)
		if err == nil {
			attr := ops.Query()
			attr.Cost.Bandwidth = 1e9
			ops.Query, ops.Rails = func() uct.IfaceAttr { return attr }, nil
		}
		return ops, err
	}
	return all
}
