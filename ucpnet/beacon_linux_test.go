package ucpnet

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// allowAsymmetry has a host take packets from any device, and keep each address to its own device in ARP.
func allowAsymmetry() {
	for name, value := range map[string]string{
		"all/rp_filter": "0", "there/rp_filter": "0", "back/rp_filter": "0", "all/arp_ignore": "1", "all/arp_announce": "2",
	} {
		check(os.WriteFile("/proc/sys/net/ipv4/conf/"+name, []byte(value), 0))
	}
}

func init() {
	roles["asker"] = func(beacons []string) {
		allowAsymmetry()
		for _, command := range []string{
			"address add 192.0.2.2/24 dev there", "address add 203.0.113.2/24 dev back", "link set there up", "link set back up",
			"route add 192.0.2.1 dev there src 203.0.113.2",
		} {
			check(exec.Command("ip", strings.Fields(command)...).Run())
		}
		askings = slices.Repeat([]time.Duration{100 * time.Millisecond}, 150)
		for _, beacon := range beacons {
			port, err := askBeacon(netip.MustParseAddrPort(beacon))
			fmt.Print(port, " ", err, "; ")
		}
		fmt.Println()
	}
}

// Questions come over one cable, and the only route back is over another.
func TestBeaconAnswersByTheRouteBack(t *testing.T) {
	inNewNetwork(t, func(t *testing.T) {
		asker := spawn(t, unix.CLONE_NEWNET, "asker", "192.0.2.1:7004", "192.0.2.1:7006")
		for cable, address := range map[string]string{"there": "192.0.2.1/24", "back": "203.0.113.1/24"} {
			ip(t, "link", "add", cable, "type", "veth", "peer", "name", cable, "netns", strconv.Itoa(asker.Process.Pid))
			ip(t, "address", "add", address, "dev", cable)
			ip(t, "link", "set", cable, "up")
		}
		allowAsymmetry()
		for network, port := range map[string]uint16{"udp4": 7004, "udp": 7006} { // the second is an IPv6 socket
			beacon, err := net.ListenUDP(network, &net.UDPAddr{Port: int(port)})
			require.NoError(t, err)
			answerFromAddressAsked(beacon)
			shone := start(func() error {
				shine(beacon, networks{netip.MustParsePrefix("203.0.113.0/24")}, port+1)
				return nil
			})
			t.Cleanup(func() { _, _ = beacon.Close(), shone() })
		}
		require.Equal(t, "7005 <nil>; 7007 <nil>;", asker.begin(t))
	})
}
