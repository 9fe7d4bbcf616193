package trace

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const ms = time.Millisecond

func waits(from, total time.Duration) Waits {
	return Waits{Count: 1, Total: total, Longest: from, Buckets: []Bucket{{From: from, Count: 1, Total: total}}}
}

func verdictOf(r Report) (words []string) {
	for _, f := range judge(r) {
		words = append(words, f.String())
	}
	return words
}

func TestVerdictOnThreads(t *testing.T) {
	for name, c := range map[string]struct {
		report Report
		want   Cause
	}{
		"asleep":                   {Report{}, Idle},
		"a timer now and then":     {Report{Running: 5 * ms, Woken: waits(ms, 15*ms)}, Idle},
		"at work":                  {Report{Running: time.Second}, NoCause},
		"slow to wake":             {Report{Running: time.Second, Woken: waits(slowWakeup, 400*ms)}, WaitingForCPU},
		"woken often, but quickly": {Report{Running: time.Second, Woken: waits(20*time.Microsecond, 4*time.Second)}, NoCause},
		"yielding often":           {Report{Running: time.Second, Preempted: waits(2*time.Microsecond, 400*ms)}, WaitingForCPU},
		"never run":                {Report{Preempted: waits(time.Second, 10*time.Second)}, WaitingForCPU},
		"little beside its work":   {Report{Running: 9 * time.Second, Preempted: waits(ms, time.Second)}, NoCause},
		"little beside the trace":  {Report{Running: 100 * ms, Preempted: waits(ms, 190*ms)}, NoCause},
	} {
		c.report.Elapsed = 10 * time.Second
		assert.Equal(t, []string{string(c.want)}, verdictOf(c.report), name)
	}
	assert.Equal(t, []string{string(NoCause)}, verdictOf(Report{Elapsed: 20 * ms, Running: ms, Woken: waits(10*ms, 15*ms)}), "one bad turn")
}

func TestVerdictOnConnections(t *testing.T) {
	const to, from, neither = "losing packets to 192.0.2.7", "losing packets from 192.0.2.7", string(NoCause)
	for name, c := range map[string]struct {
		connections []Connection
		want        string
	}{
		"silent":                     {[]Connection{{}}, "idle"},
		"only opened":                {[]Connection{{Changes: make([]Change, 1)}}, neither},
		"one retransmission":         {[]Connection{{Sent: 2, Retransmitted: 1, Stalls: 1}}, neither},
		"needless probes":            {[]Connection{{Sent: 100, Retransmitted: 50, Spurious: 49, Stalls: 50}}, neither},
		"rare and soon repaired":     {[]Connection{{Sent: 1e6, Retransmitted: 999}}, neither},
		"rare, with needless stalls": {[]Connection{{Sent: 1e6, Retransmitted: 20, Spurious: 10, Stalls: 10}}, neither},
		"rare but stalling":          {[]Connection{{Sent: 1e6, Retransmitted: 3, Stalls: 3}}, to},
		"frequent":                   {[]Connection{{Sent: 3000, Retransmitted: 3}}, to},
		"an unanswered dial":         {[]Connection{{Retransmitted: 3}}, to},
		"dropped here":               {[]Connection{{Sent: 100, Dropped: 3}}, to},
		"spread over short ones":     {slices.Repeat([]Connection{{Sent: 5, Retransmitted: 1}}, 3), to},
		"one among busy ones":        {[]Connection{{Sent: 1e6}, {Sent: 20, Retransmitted: 5}}, to},
		"one gap in a large window":  {[]Connection{{Received: 1000, OutOfOrder: 500, Gaps: 1}}, neither},
		"slight reordering":          {[]Connection{{Received: 1e4, OutOfOrder: 99, Gaps: 99}}, neither},
		"gaps":                       {[]Connection{{Received: 300, OutOfOrder: 3, Gaps: 3}}, from},
	} {
		for k := range c.connections {
			c.connections[k].Remote = netip.AddrPortFrom(netip.MustParseAddr("192.0.2.7"), uint16(k+1))
		}
		assert.Equal(t, []string{c.want}, verdictOf(Report{Elapsed: time.Second, Connections: c.connections}), name)
	}
}

func TestVerdictNamesEveryCause(t *testing.T) {
	r := Report{Elapsed: time.Second, Preempted: waits(ms, 500*ms), Connections: []Connection{
		{Remote: netip.MustParseAddrPort("192.0.2.1:1"), Sent: 10, Retransmitted: 5, Received: 10, OutOfOrder: 5, Gaps: 5},
		{Remote: netip.MustParseAddrPort("192.0.2.2:1"), Sent: 10, Retransmitted: 2},
		{Remote: netip.MustParseAddrPort("[2001:db8::1]:1"), Sent: 10, Retransmitted: 5},
	}}
	assert.Equal(t, []string{"waiting for a CPU", "losing packets to 192.0.2.1", "losing packets from 192.0.2.1", "losing packets to 2001:db8::1"}, verdictOf(r))
}
