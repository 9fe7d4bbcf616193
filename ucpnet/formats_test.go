package ucpnet

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/fuzztest"
	"github.com/weft/weft/internal/setting"
)

func TestGreetingOfVersion1(t *testing.T) {
	for golden, g := range map[string]greeting{
		"\x01\x7f\x00\x00\x02\x50\x00\x7f\x00\x00\x01\x34\x12":                {netip.MustParseAddrPort("127.0.0.2:80"), netip.MustParseAddrPort("127.0.0.1:4660")},
		"\x01" + strings.Repeat(strings.Repeat("\x00", 15)+"\x01\xbb\x01", 2): {netip.MustParseAddrPort("[::1]:443"), netip.MustParseAddrPort("[::1]:443")},
	} {
		require.Equal(t, golden, string(g.bytes()))
		got, err := parseGreeting([]byte(golden))
		require.NoError(t, err)
		require.Equal(t, g, got)
	}
}

func TestDatagramsOfVersion1(t *testing.T) {
	asked := newQuestion()
	require.NotEqual(t, asked, newQuestion())
	copy(asked[nonceAt:], "12345678")
	require.Equal(t, "weftnet?\x0112345678\x00\x00", string(asked[:]))
	answered := asked.answer(0x1234)
	require.Equal(t, "weftnet!\x0112345678\x34\x12", string(answered[:]))
}

func FuzzGreeting(f *testing.F) {
	f.Add([]byte("\x01\x7f\x00\x00\x02\x50\x00\x7f\x00\x00\x01\x34\x12"))
	f.Add([]byte("\x02"))
	f.Fuzz(func(t *testing.T, b []byte) {
		if g, err := parseGreeting(b); err != nil {
			fuzztest.Printable(t, err)
		} else {
			require.Equal(t, b, g.bytes())
		}
	})
}

func FuzzNetworks(f *testing.F) {
	f.Add("10.1.0.0/16, fd00::/8 ::ffff:192.0.2.1")
	f.Add("fe80::1%eth0,\x1b")
	f.Fuzz(func(t *testing.T, list string) {
		all, err := setting.ParseNetworks(list)
		if err != nil {
			fuzztest.Printable(t, err)
		}
		for _, p := range all {
			require.True(t, networks(all).contain(p.Addr()), "%v", p)
		}
	})
}
