package ucpnet

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"time"

	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/ucp"
)

// An invitation is the version, a secret that the dial has to repeat, and a ticket.
const (
	invitationHead = 1 + 16
	maxInvitation  = 64 << 10
)

// AcceptPeer opens a stream to e's peer, which calls DialPeer with the same tag. It sends one
// message with that tag on e. From then on the two have nothing in common but their worker, and
// either may outlive the other. Call it at the end that accepted e, which the peer can reach.
func AcceptPeer(ctx context.Context, e *ucp.Endpoint, tag ucp.Tag) (*Conn, error) {
	return openToPeer(e, func(scope *lease) (*ucp.Endpoint, error) {
		head := make([]byte, invitationHead)
		head[0] = version
		_, _ = rand.Read(head[1:]) // it never fails
		o := ucp.ListenOptions{Authorize: func(_ context.Context, _ ucp.Peer, payload []byte) error {
			if subtle.ConstantTimeCompare(payload, head) != 1 {
				return errors.New("not invited")
			}
			return nil
		}}
		overTCP := func(r ucp.Route) bool { return slices.Contains(r.Transports, "tcp") }
		if own := addrPortOf(e.Peer().LocalAddr); own.IsValid() && slices.ContainsFunc(e.Plan().Routes, overTCP) {
			o.Addr = netip.AddrPortFrom(own.Addr(), 0).String()
		}
		l, err := scope.ListenWith(o)
		if err != nil {
			return nil, err
		}
		defer l.Close()
		if err := e.Send(ctx, tag, slices.Concat(head, []byte(l.Ticket()))); err != nil {
			return nil, err
		}
		return acceptWhileOpen(ctx, l, e)
	})
}

// acceptWhileOpen gives up when e ends: the peer will not come then, unless it has already.
func acceptWhileOpen(ctx context.Context, l *ucp.Listener, e *ucp.Endpoint) (*ucp.Endpoint, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		label.UCPNet.Take()
		select {
		case <-e.Done():
			time.AfterFunc(closeWait, cancel)
		case <-ctx.Done():
		}
	}()
	accepted, err := l.Accept(ctx)
	if err != nil {
		err = cmp.Or(e.Err(), err)
	}
	return accepted, err
}

// DialPeer opens a stream to e's peer, which calls [AcceptPeer] with the same tag. It receives
// one message with that tag on e.
func DialPeer(ctx context.Context, e *ucp.Endpoint, tag ucp.Tag) (*Conn, error) {
	return openToPeer(e, func(scope *lease) (*ucp.Endpoint, error) {
		b := make([]byte, maxInvitation)
		info, err := e.Recv(ctx, ucp.Match{Tag: tag}, b)
		if err == io.EOF { // which would pass for the end of a stream
			return nil, e.Err()
		} else if err != nil {
			return nil, err
		}
		if info.N <= invitationHead || b[0] != version {
			return nil, fmt.Errorf("the message with tag %d is no invitation of version %d", tag, version)
		}
		return scope.DialWith(ctx, string(b[invitationHead:info.N]), ucp.DialOptions{Payload: b[:invitationHead]})
	})
}

func openToPeer(e *ucp.Endpoint, connect func(*lease) (*ucp.Endpoint, error)) (*Conn, error) {
	scope, err := newLease(e.Worker())
	if err != nil {
		return nil, err
	}
	own, err := connect(scope)
	if err != nil {
		scope.release()
		return nil, fmt.Errorf("ucpnet: open a stream: %w", err)
	}
	return newStream(own, e.Peer().LocalAddr, e.Peer().Addr, scope.release), nil
}
