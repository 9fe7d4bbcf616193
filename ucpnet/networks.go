package ucpnet

import (
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/weft/weft/internal/setting"
)

// networks are those in which the fast path is used between hosts.
type networks []netip.Prefix

// networksOf takes the variable if named is nil.
func networksOf(named []netip.Prefix) (networks, error) {
	if k := slices.IndexFunc(named, func(p netip.Prefix) bool { return !p.IsValid() }); k >= 0 {
		return nil, fmt.Errorf("ucpnet: Networks[%d] is no valid prefix", k)
	}
	if named != nil {
		return named, nil
	}
	listed, err := setting.Networks.Get()
	if err != nil {
		return nil, fmt.Errorf("ucpnet: %w", err)
	}
	return listed, nil
}

func (n networks) contain(ip netip.Addr) bool {
	return slices.ContainsFunc(n, func(p netip.Prefix) bool { return p.Contains(ip.Unmap()) })
}

func isTCP(network string) bool { return network == "tcp" || network == "tcp4" || network == "tcp6" }

// addrPortOf returns the zero value for an address that is not TCP's.
func addrPortOf(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	ap := tcp.AddrPort()
	return netip.AddrPortFrom(ap.Addr().Unmap(), ap.Port())
}
