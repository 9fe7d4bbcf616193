package tcp

import (
	"net"
	"net/netip"
	"slices"

	"github.com/weft/weft/uct"
)

const (
	// maxBandwidth is about what one processor moves through the kernel.
	maxBandwidth = 5e9
	// A link that does not tell its speed counts as 10 Gb/s, and TCP gets nine tenths of any.
	usualSpeed, efficiency = 10e9 / 8, 0.9
)

// sourceTowards returns the address that packets to a peer would leave from, if there is
// a route. Connecting a datagram socket finds that and sends nothing.
func sourceTowards(to netip.AddrPort) netip.Addr {
	probe, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to))
	if err != nil {
		return netip.Addr{}
	}
	defer probe.Close()
	return ipOf(probe.LocalAddr())
}

func withinHost(local, remote netip.Addr) bool { return remote.IsLoopback() || remote == local }

// linkBetween returns the device and bandwidth of a connection.
func linkBetween(local, remote netip.Addr) (device string, bandwidth float64) {
	if device = deviceOf(local); withinHost(local, remote) {
		return device, maxBandwidth
	}
	bandwidth, _ = linkBandwidth(device)
	return device, bandwidth
}

// linkBandwidth is what a connection that leaves the host gets of a device.
func linkBandwidth(device string) (bandwidth float64, known bool) {
	speed, known := linkSpeed(device)
	if !known {
		speed = usualSpeed
	}
	return min(speed*efficiency, maxBandwidth), known
}

// rails has a rail, or several connections, for each device on a route to the peer. An
// address that this host has too counts only if there is no other: either the peer is
// here, and all of them are the one loopback, or it is a bridge that all hosts number alike.
func (i *iface) rails(addr []byte) (rails []uct.Rail) {
	a, _ := parseReachable(addr)
	var links, here []uct.Rail
	for _, to := range a.candidates {
		if needsZone(to.Addr()) {
			continue // its device is a guess, and a dial would wait for each wrong one
		}
		source := sourceTowards(to)
		if !source.IsValid() || !i.usable(source) {
			continue
		}
		rail := uct.Rail{Address: address{a.host, a.listener, []netip.AddrPort{to}}.bytes()}
		rail.Device, rail.Bandwidth = linkBetween(source, to.Addr())
		if withinHost(source, to.Addr()) {
			here = append(here, rail)
		} else if !slices.ContainsFunc(links, func(r uct.Rail) bool { return r.Device == rail.Device }) {
			links = append(links, rail)
		}
	}
	if len(links) == 0 {
		links = here[:min(len(here), 1)]
	}
	for range i.connections {
		rails = append(rails, links...)
	}
	return rails
}
