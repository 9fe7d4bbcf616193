package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/weft/weft/internal/cure"
	"github.com/weft/weft/internal/setting"
	"github.com/weft/weft/internal/ticket"
	"github.com/weft/weft/ucp"
)

type infoPeer struct {
	Worker       string      `json:"worker"`
	Address      string      `json:"address,omitempty"` // the two are empty if the workers met without a socket address
	LocalAddress string      `json:"local_address,omitempty"`
	Plan         []infoRoute `json:"plan"`
	PassedOver   []infoSkip  `json:"passed_over"`
}

type infoRoute struct {
	Op         string   `json:"op"`
	MinSize    int      `json:"min_size"`
	MaxSize    *int     `json:"max_size,omitempty"` // nil for an operation's last
	Protocol   string   `json:"protocol"`
	Transports []string `json:"transports"` // one for each rail
}

// infoAddress returns the peer's, or "" if none is given. Its errors quote neither the address
// nor the path, as either may be a damaged ticket.
func infoAddress(ctx context.Context, args []string, file string) (string, error) {
	switch {
	case file != "" && len(args) > 0:
		return "", misusef("want an address or --ticket-file, not both")
	case file != "":
		text, err := infoReadTicket(ctx, file)
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			err = failure.Err
		}
		if err != nil {
			return "", fmt.Errorf("--ticket-file: %w", err)
		}
		return text, nil
	case len(args) == 0:
		return "", nil
	case ticket.Resembles(args[0]):
		if _, err := ticket.Parse(args[0]); err != nil {
			return "", misuseError{err}
		}
	default:
		if _, port, err := net.SplitHostPort(args[0]); err != nil || port == "" {
			return "", misusef("the address is neither a host:port nor a ticket")
		}
	}
	return args[0], nil
}

// infoReadTicket leaves a read behind if ctx ends first: one of a terminal or pipe cannot be stopped.
func infoReadTicket(ctx context.Context, file string) (string, error) {
	const most = 1 << 20
	var text []byte
	done := make(chan error, 1)
	go func() {
		f, err := os.Stdin, error(nil)
		if file != "-" {
			f, err = os.Open(file)
		}
		if err == nil {
			text, err = io.ReadAll(io.LimitReader(f, most))
			err = errors.Join(err, f.Close())
		}
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-done:
		if err == nil {
			_, err = ticket.Parse(string(text))
		}
		return strings.TrimSpace(string(text)), err
	}
}

// addPeer follows addTransports.
func (r *infoReport) addPeer(ctx context.Context, w *ucp.Worker, address string, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	e, err := w.Dial(ctx, address)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer from the peer within %v", timeout)
	} else if err != nil {
		return err
	}
	defer e.Close()
	peer, plan := e.Peer(), e.Plan()
	r.Peer = &infoPeer{Worker: peer.ID, Plan: infoRoutes(plan.Routes), PassedOver: r.skips(plan)}
	if _, ok := peer.Addr.(*net.TCPAddr); ok {
		r.Peer.Address, r.Peer.LocalAddress = infoText(peer.Addr.String()), infoText(peer.LocalAddr.String())
	}
	if err := e.Shutdown(ctx); !errors.Is(err, ucp.ErrPeerClosed) { // it may have no use for a silent visitor
		return err
	}
	return nil
}

func infoRoutes(routes []ucp.Route) []infoRoute {
	rows := make([]infoRoute, len(routes))
	for k, route := range routes {
		rows[k] = infoRoute{Op: route.Op, MinSize: route.MinSize, Protocol: route.Protocol, Transports: route.Transports}
		if k+1 < len(routes) && routes[k+1].Op == route.Op {
			rows[k].MaxSize = new(routes[k+1].MinSize - 1)
		}
	}
	return rows
}

// skips returns the plan's, and what this host lacks of the transports that the plan uses.
func (r *infoReport) skips(plan ucp.Plan) []infoSkip {
	skips, allow, devices := []infoSkip{}, newInfoList(setting.Transports), newInfoList(setting.Devices)
	for _, s := range plan.Skipped {
		skip := newInfoSkip(s.Transport, s.Device, s.Reason)
		switch {
		case !allow.Picks(s.Transport):
			skip.Cure = cure.Of(allow.refusal())
		case s.Device != "" && !devices.Picks(s.Device):
			skip.Cure = cure.Of(devices.refusal())
		case errors.Is(s.Reason, errors.ErrUnsupported):
			// The survey has the same reasons, for each device apart.
			own := slices.DeleteFunc(slices.Clone(r.PassedOver), func(o infoSkip) bool { return o.Transport != s.Transport })
			if len(own) > 0 && !slices.ContainsFunc(r.Transports, func(t infoTransport) bool { return t.Name == s.Transport }) {
				skips = append(skips, own...)
				continue
			}
		}
		skips = append(skips, skip)
	}
	for _, own := range r.PassedOver {
		used := slices.ContainsFunc(plan.Routes, func(route ucp.Route) bool { return slices.Contains(route.Transports, own.Transport) })
		told := slices.ContainsFunc(skips, func(s infoSkip) bool { return s.Transport == own.Transport && s.Device == own.Device })
		if used && !told {
			skips = append(skips, own)
		}
	}
	return skips
}
