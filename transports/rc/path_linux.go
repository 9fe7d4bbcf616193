package rc

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/weft/weft/internal/cure"
	"github.com/weft/weft/transports/rc/internal/verbs"
)

// path leads from one of a local port's GIDs to a peer's site.
type path struct {
	port *port
	from verbs.GIDEntry
	to   site
}

func (p path) String() string { return fmt.Sprintf("%s to %v", p.port.name, p.to) }

func (p path) route(s *settings) verbs.Route {
	r := verbs.Route{Port: p.port.number, ServiceLevel: uint8(s.serviceLevel), LID: p.to.LID}
	if p.from.Type != verbs.InfiniBand || p.to.NeedsGRH || p.port.attr.Flags&verbs.NeedsGRH != 0 {
		r.Global, r.GID, r.SourceGID, r.HopLimit, r.TrafficClass = true, p.to.GID, uint8(p.from.Index), 64, uint8(s.trafficClass)
	}
	return r
}

// merit orders paths by how sure they are to work, the surest first.
type merit int

const (
	samePort merit = iota
	onRoute
	onSubnet
	ordered // by WEFT_RC_GID_INDEX
	unrouted
	unroutedV1
	hopeless
)

// network is what the host's IP configuration says.
type network struct {
	source   func(to netip.Addr) netip.Addr // of the route there; invalid if there is none
	prefixes func() []netip.Prefix          // of the host's own addresses
	forced   bool                           // the GID index is set
}

func hostNetwork(s *settings) network {
	sources := map[netip.Addr]netip.Addr{}
	source := func(to netip.Addr) netip.Addr {
		if _, known := sources[to]; !known {
			sources[to] = netip.Addr{}
			// Connecting a UDP socket consults the routing table, and sends nothing.
			if c, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(to, 4791))); err == nil {
				sources[to] = c.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
				_ = c.Close()
			}
		}
		return sources[to]
	}
	prefixes := sync.OnceValue(func() (all []netip.Prefix) {
		addrs, _ := net.InterfaceAddrs() // a system that will not tell has none
		for _, a := range addrs {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil {
				all = append(all, prefix)
			}
		}
		return all
	})
	return network{source, prefixes, s.gidIndex != auto}
}

// judge rates a path. bothRoutable says that each of its ports has a routable GID:
// such ports belong to an IP network, and are not linked merely by being Ethernet.
func (n network) judge(from verbs.GIDEntry, to site, bothRoutable bool) merit {
	own, peer := ipOf(from.GID), ipOf(to.GID)
	switch {
	case from.Type != verbs.GIDType(to.Type):
		return hopeless
	case from.GID == to.GID && (!bothRoutable || routable(from.Type, from.GID)):
		return samePort
	case from.Type == verbs.InfiniBand && [8]byte(from.GID[:]) == [8]byte(to.GID[:]):
		return onSubnet
	case from.Type == verbs.InfiniBand || own.Is4() != peer.Is4() || linkLocal(from.GID) != linkLocal(to.GID):
		return hopeless
	case !routable(from.Type, from.GID):
		if bothRoutable {
			return hopeless
		} else if from.Type == verbs.RoCEv1 {
			return unroutedV1
		}
		return unrouted
	case n.source(peer) == own:
		return onRoute
	case slices.ContainsFunc(n.prefixes(), func(p netip.Prefix) bool { return p.Addr() == own && p.Contains(peer) }):
		return onSubnet
	case n.forced:
		return ordered
	}
	return hopeless
}

// origin is a port with the GIDs that it has now.
type origin struct {
	port *port
	gids []verbs.GIDEntry
}

// paths returns the best path between each pair of ports that has one, the best
// first. Among equals, ports of the same rank come first, as hosts are cabled alike.
func (n network) paths(origins []origin, sites []site) []path {
	type rated struct {
		path
		merit    merit
		crossing int
	}
	var all []rated
	for k, o := range origins {
		ownRoutable := slices.ContainsFunc(o.gids, func(g verbs.GIDEntry) bool { return routable(g.Type, g.GID) })
		for _, to := range sites {
			peerRoutable := slices.ContainsFunc(sites, func(s site) bool { return s.Port == to.Port && routable(verbs.GIDType(s.Type), s.GID) })
			for _, from := range o.gids {
				if m := n.judge(from, to, ownRoutable && peerRoutable); m != hopeless {
					all = append(all, rated{path{o.port, from, to}, m, min(k^int(to.Port), 1)})
				}
			}
		}
	}
	slices.SortStableFunc(all, func(a, b rated) int { return cmp.Or(cmp.Compare(a.merit, b.merit), a.crossing-b.crossing) })
	var best []path
	for _, r := range all {
		if !slices.ContainsFunc(best, func(p path) bool { return p.port == r.port && p.to.Port == r.to.Port }) {
			best = append(best, r.path)
		}
	}
	return best
}

// pathsTo returns an address's secret, and at least one path to it.
func (i *iface) pathsTo(addr []byte) (token, []path, error) {
	ports := i.ports
	if len(addr) >= 2 && addr[0] == pinned && int(addr[1]) < len(ports) {
		ports, addr = ports[addr[1]:][:1], addr[2:]
	}
	a, err := parseAddress(addr)
	if err != nil {
		return token{}, nil, fmt.Errorf("rc: %w", err)
	}
	var origins []origin
	var reasons []error
	for _, p := range ports {
		gids, err := p.survey()
		if err == nil {
			origins = append(origins, origin{p, gids})
			err = cure.With(fmt.Errorf("no GID of it is on a route to any of the peer's, %v", a.sites),
				"give the two ports addresses with a route between them, or set WEFT_RC_GID_INDEX")
		}
		reasons = append(reasons, fmt.Errorf("%s: %w", p.name, err))
	}
	paths := hostNetwork(&i.settings).paths(origins, a.sites)
	if len(paths) == 0 {
		return token{}, nil, fmt.Errorf("rc: %w", reasonList(reasons))
	}
	return a.secret, paths, nil
}
