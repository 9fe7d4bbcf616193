package main

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/trace"
)

func TestTraceMisuse(t *testing.T) {
	for args, want := range map[string]string{
		"":                                "--pid is required",
		"4242":                            `unexpected argument "4242"`,
		"--pid 0":                         "must be positive",
		"--pid server":                    `"server"`,
		"--pid 2147483647 --duration -1s": "must not be negative",
	} {
		stdout, stderr, status := weft(t, strings.Fields("trace "+args)...)
		assert.Equal(t, exitMisuse, status, args)
		assert.Contains(t, stderr, want, args)
		assert.Empty(t, stdout, args)
	}
}

func TestTraceSumsUpACrowdAndAdmitsWhatIsMissing(t *testing.T) {
	r := trace.Report{Unrecorded: 12, Verdict: []trace.Finding{{Cause: trace.WaitingForCPU}}}
	for k := range 20 {
		rtt := time.Duration(k+1) * time.Millisecond
		r.Connections = append(r.Connections, trace.Connection{
			Local:  netip.MustParseAddrPort("192.0.2.1:80"),
			Remote: netip.AddrPortFrom(netip.MustParseAddr("192.0.2.2"), uint16(1000+k)),
			State:  "CLOSE", Sent: 10, MinRTT: rtt, MeanRTT: rtt, MaxRTT: rtt,
		})
	}
	r.Connections[19].Retransmitted = 2
	r.Connections = append(r.Connections, trace.Connection{Remote: netip.MustParseAddrPort("[2001:db8::1]:443"), Changes: []trace.Change{
		{At: time.Second, From: "CLOSE", To: "SYN_SENT"},
		{At: time.Second + time.Millisecond, From: "SYN_SENT", To: "ESTABLISHED"},
		{At: 3 * time.Second, From: "ESTABLISHED", To: "CLOSE"},
	}})

	var text strings.Builder
	tracePrint(&console{Writer: &text, colour: true}, r)
	for _, want := range []string{
		`out of order\S*\n192\.0\.2\.2:1019 +80 +(20\.0 ms +){3}10 +2 `,
		`\n192\.0\.2\.2 +13 more +7\.00 ms +13\.0 ms +19\.0 ms +130 +0 `,
		`\n192\.0\.2\.2 +13 more +CLOSE: 13\n`,
		`\n\[2001:db8::1\]:443 +0 +- +- +- +0 `,
		`CLOSE > SYN_SENT > ESTABLISHED \(1\.00 s\) > CLOSE \(3\.00 s\)\n`,
		`Incomplete:\S* 12 events`,
		`Verdict: \x1b\[31mwaiting for a CPU`,
	} {
		assert.Regexp(t, want, text.String())
	}
}
