package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	traceNeither  = "neither waiting for a CPU nor losing packets"
	traceEveryTen = "numgen inc mod 10 == 0"
)

// traceUnhindered returns the report of a scene whose sender has no need to wait for a CPU: it is
// lightly loaded and has a real-time policy. A hypervisor can hold it up even so. The scene is then
// not the one that was meant, and is played again, but only if the kernel's own figures say so too.
func traceUnhindered(t *testing.T, scene func(*traceLink) (report string)) (report string) {
	t.Helper()
	for range 4 {
		l := traceNewLink(t, traceRealTime, nil)
		before := traceRunDelay(l.sender)
		report = scene(l)
		delay := traceRunDelay(l.sender) - before
		if delay < 20*time.Millisecond || !slices.Contains(traceVerdict(t, report), "waiting for a CPU") {
			break
		}
		t.Logf("the machine held up a real-time process for %v", delay)
	}
	return report
}

// traceRunDelay is how long the threads of c have waited by the scheduler's account, or zero if it keeps none.
func traceRunDelay(c *traceChild) (sum time.Duration) {
	for _, file := range must(filepath.Glob("/proc/" + c.pid() + "/task/*/schedstat")) {
		var ran, waited time.Duration
		must(fmt.Sscan(string(must(os.ReadFile(file))), &ran, &waited))
		sum += waited
	}
	return sum
}

func TestTraceFindsPacketsDroppedOnTheWay(t *testing.T) {
	var atReceiver []string
	report := traceUnhindered(t, func(l *traceLink) string {
		l.dial()
		l.far.drop(t, "input", traceEveryTen)
		sender, receiver := traceStart(t, l.sender.pid()), traceStart(t, l.receiver.pid(), "--json")
		l.sender.order("stream 1s")
		atReceiver = traceVerdict(t, receiver.interrupt())
		return sender.interrupt()
	})
	assert.Equal(t, []string{"losing packets to 192.0.2.2"}, traceVerdict(t, report))
	assert.Regexp(t, `(?m)^192\.0\.2\.2:7000 +\d+ +([\d.]+ [µm]s +){3}[1-9]\d+ +[1-9]\d* `, report, "round trips, sent and resent")

	assert.Contains(t, atReceiver, "losing packets from 192.0.2.1")
	assert.NotContains(t, atReceiver, "losing packets to 192.0.2.1")
}

func TestTraceFindsPacketsDroppedBeforeTheyLeave(t *testing.T) {
	report := traceUnhindered(t, func(l *traceLink) string {
		l.dial()
		l.near.drop(t, "output", traceEveryTen)
		run := traceStart(t, l.sender.pid())
		l.sender.order("stream 1s")
		return run.interrupt()
	})
	assert.Equal(t, []string{"losing packets to 192.0.2.2"}, traceVerdict(t, report))
	assert.Contains(t, report, "this host's own firewall or queue dropped")
}

// Every message arrives, but only its repeat is acknowledged.
func TestTraceDoesNotTakeNeedlessProbesForLoss(t *testing.T) {
	const probes = 3
	report := traceUnhindered(t, func(l *traceLink) string {
		l.dial()
		l.sender.order("stream 0s")
		l.near.drop(t, "input", "tcp option sack missing")
		run := traceStart(t, l.sender.pid(), "--json")
		for range probes {
			before := traceNetstat(l.sender, "TCPDSACKRecv")
			l.sender.order("send hello")
			require.Eventually(t, func() bool { return traceNetstat(l.sender, "TCPDSACKRecv") != before }, time.Minute, 10*time.Millisecond)
		}
		return run.interrupt()
	})
	assert.Equal(t, []string{traceNeither}, traceVerdict(t, report))
	connections := traceDecode(t, report).Connections
	require.Len(t, connections, 1)
	assert.GreaterOrEqual(t, connections[0].Spurious, uint64(probes))
	assert.GreaterOrEqual(t, connections[0].Stalls, uint64(probes))
}

// traceNetstat reads one of TCP's extended counters in the network namespace of c.
func traceNetstat(c *traceChild, name string) string {
	lines := strings.Split(string(must(os.ReadFile("/proc/"+c.pid()+"/net/netstat"))), "\n")
	return strings.Fields(lines[1])[slices.Index(strings.Fields(lines[0]), name)]
}

func TestTraceFindsABusyLoopOnTheReceiversCore(t *testing.T) {
	core := traceOneCore(t)
	l := traceNewLink(t, nil, core)
	l.dial()
	busy := traceSpawn(t, slices.Concat(core, []string{"bash", "-c", "read -r; echo done; while ((SECONDS < 60)); do :; done"})...)
	busy.order("spin")
	run := traceStart(t, l.receiver.pid())
	l.sender.order("ping 1s")

	report := run.interrupt()
	assert.Equal(t, []string{"waiting for a CPU"}, traceVerdict(t, report))
	assert.Regexp(t, `(?m)^wait for a CPU +after waking +after preemption or yield$`, report)
	assert.Regexp(t, `(?m)^under \d+ ms .*[1-9]\d* #`, report)
}

// Meanwhile a neighbour with the very same addresses, in namespaces of its own, loses packets.
func TestTraceFindsNeitherAndNothingOfANeighbour(t *testing.T) {
	report := traceUnhindered(t, func(l *traceLink) string {
		neighbour := traceNewLink(t, nil, nil)
		for _, h := range []traceHost{l.near, neighbour.near} {
			h.feed(t, "40000 40003", "tee", "/proc/sys/net/ipv4/ip_local_port_range")
		}
		run := traceStart(t, l.sender.pid(), "--json")
		neighbour.dial()
		neighbour.far.drop(t, "input", traceEveryTen)
		l.dial()
		neighbour.sender.order("stream 500ms")
		l.sender.order("stream 1s")
		return run.interrupt()
	})
	assert.Equal(t, []string{traceNeither}, traceVerdict(t, report))
	r := traceDecode(t, report)
	assert.Equal(t, "sender", r.Name)
	assert.Zero(t, r.Unrecorded)
	assert.GreaterOrEqual(t, r.Woken.Count, uint64(200), "it slept before each message")
	assert.Positive(t, r.Running)

	require.NotEmpty(t, r.Connections)
	var sent uint64
	for _, c := range r.Connections {
		sent += c.Sent
		assert.Equal(t, "192.0.2.1", c.Local.Addr().String())
		assert.Equal(t, "192.0.2.2", c.Remote.Addr().String())
		assert.Equal(t, c.Spurious, c.Retransmitted)
		assert.Equal(t, []string{"SYN_SENT", "ESTABLISHED"}, traceEach(c.Changes[:2], func(c traceJSONChange) string { return c.To }))
		assert.Positive(t, c.MinRTT)
		assert.LessOrEqual(t, c.MinRTT, c.MeanRTT)
		assert.LessOrEqual(t, c.MeanRTT, c.MaxRTT)
	}
	assert.InDelta(t, 200, sent, 50, "the neighbour sent 100 more")
}
