package setting

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode"
)

// MaxHostPort is the longest that IsHostPort takes.
const MaxHostPort = 300

// IsHostPort reports whether addr has a host and a port's number, as one that is dialed must.
func IsHostPort(addr string) bool {
	host, port, err := net.SplitHostPort(addr)
	n, portErr := strconv.ParseUint(port, 10, 16)
	return err == nil && portErr == nil && host != "" && n > 0 && len(addr) <= MaxHostPort
}

var errHostPort = errors.New("want a host:port")

func parseHostPort(text string) (string, error) {
	if !IsHostPort(text) {
		return "", errHostPort
	}
	return text, nil
}

// parseBinding takes a host:port that may lack the host, or have port 0.
func parseBinding(text string) (string, error) {
	if _, _, err := net.SplitHostPort(text); err != nil {
		return "", errHostPort
	}
	return text, nil
}

// SplitMembers returns the entries of a list such as GroupMembers, unchecked.
func SplitMembers(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

func parseMembers(list string) ([]string, error) {
	members := SplitMembers(list)
	for rank, addr := range members {
		if !IsHostPort(addr) {
			return nil, fmt.Errorf("rank %d: %w", rank, errHostPort)
		}
	}
	return members, nil
}

// ParseNetworks reads prefixes and addresses, between commas or spaces.
func ParseNetworks(list string) (all []netip.Prefix, _ error) {
	for word := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		p, err := netip.ParsePrefix(word)
		if ip, ipErr := netip.ParseAddr(word); ipErr == nil && ip.Zone() == "" {
			p, err = ip.Unmap().Prefix(ip.Unmap().BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%q is neither an address nor a prefix such as 10.1.0.0/16", word)
		}
		all = append(all, p)
	}
	return all, nil
}
