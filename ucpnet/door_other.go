//go:build !linux

package ucpnet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
)

func (l *listener) openDoor() {}

func (a *attempt) dialLocal(context.Context, netip.AddrPort) (*Conn, error) {
	return nil, fmt.Errorf("%w, or is on this one, where the fast path needs Linux: %w", errUnnamed, errors.ErrUnsupported)
}

// A host with several addresses may answer from another, and its clients then go by TCP.
func answerFromAddressAsked(*net.UDPConn) {}

func byRoute(control []byte, _ netip.Addr) []byte { return control }

func sharingPortLike(*net.TCPListener) *net.ListenConfig { return new(net.ListenConfig) }
