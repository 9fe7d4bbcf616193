package tcp

import (
	"net"
	"net/netip"
	"slices"
)

// localIP is an address of a network device that is up.
type localIP struct {
	prefix netip.Prefix
	device string
}

// localIPs lists this host's addresses, those of loopback first. Where the system
// will not tell, as in some sandboxes, there are none.
func localIPs() []localIP {
	var loopback, others []localIP
	devices, _ := net.Interfaces()
	for _, d := range devices {
		if d.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, _ := d.Addrs()
		for _, a := range addrs {
			switch prefix, err := netip.ParsePrefix(a.String()); {
			case err != nil:
			case prefix.Addr().IsLoopback():
				loopback = append(loopback, localIP{prefix, d.Name})
			default:
				others = append(others, localIP{prefix, d.Name})
			}
		}
	}
	return append(loopback, others...)
}

func deviceNames() []string {
	devices, _ := net.Interfaces()
	names := make([]string, len(devices))
	for k, d := range devices {
		names[k] = d.Name
	}
	return names
}

// deviceOf returns the name of the device that has ip, or "" if it cannot tell.
func deviceOf(ip netip.Addr) string {
	ips := localIPs()
	k := slices.IndexFunc(ips, func(l localIP) bool {
		return l.prefix.Addr() == ip || ip.IsLoopback() && l.prefix.Contains(ip)
	})
	if k < 0 {
		return ""
	}
	return ips[k].device
}

// usable reports whether the device that has ip may carry data.
func (i *iface) usable(ip netip.Addr) bool {
	device := deviceOf(ip)
	return device == "" || i.params.UseDevice(device)
}

// advertisedIPs returns the addresses to give to peers. A link-local IPv6 address
// is of no use without the peer's own zone.
func (i *iface) advertisedIPs() []netip.Addr {
	var ips []netip.Addr
	for _, l := range localIPs() {
		if ip := l.prefix.Addr(); i.params.UseDevice(l.device) && (ip.Is4() || !ip.IsLinkLocalUnicast()) {
			ips = append(ips, ip)
		}
	}
	return ips
}

// ipOf returns the IP of a TCP or UDP address, without its zone.
func ipOf(a net.Addr) netip.Addr {
	socket, ok := a.(interface{ AddrPort() netip.AddrPort })
	if !ok {
		return netip.Addr{}
	}
	return socket.AddrPort().Addr().Unmap().WithZone("")
}
