package ucp

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"

	"github.com/weft/weft/internal/ticket"
)

// resolve returns nil for an empty address.
func resolve(addr string) (*netip.AddrPort, error) {
	if addr == "" {
		return nil, nil
	}
	if ticket.Resembles(addr) {
		return nil, errors.New("the address is a ticket, which is for Dial; want a host:port")
	}
	if _, err := portOf(addr); err != nil {
		return nil, discreet(addr, err)
	}
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, err
	}
	return new(netip.AddrPortFrom(resolved.AddrPort().Addr().Unmap(), resolved.AddrPort().Port())), nil
}

// portOf checks the form of a host:port, and looks no host up.
func portOf(addr string) (string, error) {
	if quoted := strconv.Quote(addr); quoted[1:len(quoted)-1] != addr { // package net's errors would repeat it raw
		return "", &net.AddrError{Err: "stray character in address", Addr: quoted}
	}
	_, port, err := net.SplitHostPort(addr)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	return port, err
}

// maxQuoted is the longest malformed address that an error quotes. A longer one may
// be a mangled ticket, which holds a secret.
const maxQuoted = 48

// discreet returns err, which quotes addr, unless that could give a secret away.
func discreet(addr string, err error) error {
	if len(addr) > maxQuoted {
		return fmt.Errorf("malformed address of %d characters", len(addr))
	}
	return err
}
