package tests

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/ucp"
)

func TestPlanCoversEverySize(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		for _, e := range []*ucp.Endpoint{p.a, p.b} {
			routes, text := tagRoutes(e), e.Plan().String()
			require.Zero(t, routes[0].MinSize)
			for i, r := range routes {
				require.Regexp(t, "^(eager|rendezvous)", r.Protocol)
				require.Contains(t, text, r.Protocol)
				if i > 0 {
					require.Greater(t, r.MinSize, routes[i-1].MinSize)
				}
			}
			require.Contains(t, text, p.transport)

			p.requireUsable()
			require.Equal(t, text, e.Plan().String(), "the plan changed after the connection was made")
			e.Plan().Routes[0].Transports[0] = "scribble"
			require.Equal(t, text, e.Plan().String(), "the plan is not the caller's own copy")
		}
	})
}

func requireSkipped(t *testing.T, e *ucp.Endpoint, transport string) {
	t.Helper()
	plan := e.Plan()
	i := slices.IndexFunc(plan.Skipped, func(s ucp.Skipped) bool { return s.Transport == transport })
	require.NotEqual(t, -1, i, "no word on why %s was passed over:\n%v", transport, plan)
	require.Error(t, plan.Skipped[i].Reason)
	require.Contains(t, plan.String(), plan.Skipped[i].Reason.Error())
}

// addresses are the two ways to name a listener.
var addresses = map[string]func(*ucp.Listener) string{
	"host:port": func(l *ucp.Listener) string { return l.Addr().String() },
	"ticket":    (*ucp.Listener).Ticket,
}

func TestBestCommonTransportIsChosen(t *testing.T) {
	best := remoteTransports()[0]
	cases := []struct{ dialer, listener, want string }{
		{"", "", best},
		{"^self", "^self", best},
		{"tcp", "", "tcp"},
		{"", "tcp", "tcp"},
		{"self,tcp", "tcp,self", "tcp"},
	}
	if best == "shm" {
		cases = append(cases, []struct{ dialer, listener, want string }{
			{"tcp,shm", "tcp,shm", "shm"},
			{"^shm", "", "tcp"},
			{"", "^shm", "tcp"},
			{"^tcp", "", "shm"},
			{"", "^self,tcp", "shm"},
		}...)
	}
	for _, c := range cases {
		for by, address := range addresses {
			run(t, fmt.Sprintf("%q dials %q by %s", c.dialer, c.listener, by), func(t *testing.T) {
				wa, wb := newWorker(t, c.dialer), newWorker(t, c.listener)
				l := listen(t, wb)
				p := join(t, c.want, wa, wb, l, address(l))
				p.requireUsable()
				for _, other := range allTransports() {
					if other != c.want {
						requireSkipped(t, p.a, other)
						requireSkipped(t, p.b, other)
					}
				}
			})
		}
	}
}

func TestWorkerDialsItself(t *testing.T) {
	for allow, want := range map[string]string{"": "self", "^self": remoteTransports()[0], "tcp": "tcp"} {
		for by, address := range addresses {
			run(t, fmt.Sprintf("%q by %s", allow, by), func(t *testing.T) {
				w := newWorker(t, allow)
				l := listen(t, w)
				join(t, want, w, w, l, address(l)).requireUsable()
			})
		}
	}
}

func TestNoTransportInCommon(t *testing.T) {
	leaktest.Check(t)
	for _, listener := range allTransports() {
		wb := newWorker(t, listener)
		l := listen(t, wb)
		for _, dialer := range allTransports() {
			if dialer == listener && dialer != "self" {
				continue
			}
			for _, address := range addresses {
				_, err := newWorker(t, dialer).Dial(bounded(t), address(l))
				require.ErrorIs(t, err, ucp.ErrUnreachable, "%s dials %s", dialer, listener)
			}
		}
		// None of the failed handshakes reaches Accept.
		join(t, listener, wb, wb, l, l.Addr().String()).requireUsable()
	}
}
