package tcp

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weft/weft/internal/cure"
	"github.com/weft/weft/internal/host"
	"github.com/weft/weft/internal/setting"
)

// maxCandidates bounds the socket addresses in an address.
const maxCandidates = 32

// address names a listener: its host, its identity, a count, and that many socket
// addresses, each behind its length. Later versions may append to it.
type address struct {
	host       host.ID
	listener   identity
	candidates []netip.AddrPort // the best first
}

func (a address) bytes() []byte {
	candidates := a.candidates[:min(len(a.candidates), maxCandidates)]
	b := slices.Concat(a.host[:], a.listener[:], []byte{byte(len(candidates))})
	for _, c := range candidates {
		packed, _ := c.MarshalBinary() // never fails
		b = append(append(b, byte(len(packed))), packed...)
	}
	return b
}

var errAddress = errors.New("tcp: malformed address")

func parseAddress(b []byte) (address, error) {
	const fixed = len(host.ID{}) + len(identity{}) + 1
	if len(b) < fixed || b[fixed-1] > maxCandidates {
		return address{}, errAddress
	}
	a := address{host: host.ID(b), listener: identity(b[len(host.ID{}):]), candidates: make([]netip.AddrPort, b[fixed-1])}
	b = b[fixed:]
	for k := range a.candidates {
		if len(b) == 0 || len(b) <= int(b[0]) {
			return address{}, errAddress
		}
		size := int(b[0])
		if a.candidates[k].UnmarshalBinary(b[1:1+size]) != nil || !a.candidates[k].IsValid() || !plain(a.candidates[k].Addr().Zone()) {
			return address{}, errAddress
		}
		b = b[1+size:]
	}
	return a, nil
}

// plain reports whether a peer's zone is fit for errors to name.
func plain(zone string) bool {
	return utf8.ValidString(zone) && !strings.ContainsFunc(zone, func(r rune) bool { return !unicode.IsPrint(r) })
}

// parseReachable is parseAddress without the candidates that cannot lead there.
func parseReachable(b []byte) (address, error) {
	a, err := parseAddress(b)
	if err != nil {
		return address{}, err
	}
	if len(a.candidates) == 0 {
		return address{}, cure.With(errors.New("tcp: the peer listens on no device that it allows"),
			"have it listen on a device that its "+setting.Devices.Name+" allows")
	}
	all := a.candidates
	if a.candidates = inOwnZones(all); len(a.candidates) == 0 {
		return address{}, fmt.Errorf("tcp: the peer listens only at %s, and no device here has a link-local address", all)
	}
	if a.host.Foreign() {
		a.candidates = slices.DeleteFunc(a.candidates, func(c netip.AddrPort) bool { return c.Addr().IsLoopback() })
		if len(a.candidates) == 0 {
			return address{}, cure.With(fmt.Errorf("tcp: the peer is on another host, and listens only at %s", all),
				"have it listen at an address that other hosts reach")
		}
	}
	return a, nil
}

func reachable(b []byte) error {
	_, err := parseReachable(b)
	return err
}
