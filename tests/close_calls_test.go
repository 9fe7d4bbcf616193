package tests

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/ucp"
)

// blockingCall is a call on p.a that cannot finish without the peer, given a
// tight budget.
type blockingCall struct {
	receives bool
	call     func(p *pair) error
}

var blockingCalls = map[string]blockingCall{
	"Recv":  {true, func(p *pair) error { return errOf(p.a.Recv(p.ctx, only(1), nil)) }},
	"Probe": {true, func(p *pair) error { return errOf(p.a.Probe(p.ctx, only(1))) }},
	"Wait":  {true, func(p *pair) error { return errOf(p.a.StartRecv(only(1), nil).Wait(p.ctx)) }},
	"Send":  {false, func(p *pair) error { return p.a.Send(p.ctx, 1, payload(1, large)) }},
	"Send at the bound": {false, func(p *pair) error {
		p.overfill(1)
		return p.a.Send(p.ctx, 1, nil)
	}},
	"Flush": {false, func(p *pair) error {
		p.a.StartSend(1, payload(1, large))
		return p.a.Flush(p.ctx)
	}},
	"Shutdown": {false, func(p *pair) error {
		p.a.StartSend(1, payload(1, large))
		return p.a.Shutdown(p.ctx)
	}},
}

// timings run end before call, while call sleeps, or as call starts.
var timings = map[string]func(t *testing.T, call func() error, end func()) error{
	"before": func(t *testing.T, call func() error, end func()) error {
		end()
		return await(t, async(call))
	},
	"during": func(t *testing.T, call func() error, end func()) error {
		result := blocked(t, call)
		end()
		return await(t, result)
	},
	"racing": func(t *testing.T, call func() error, end func()) error {
		result := async(call)
		end()
		return await(t, result)
	},
}

func TestCloseAgainstEveryBlockingCall(t *testing.T) {
	closers := map[string]struct {
		local      bool
		transports []string
		close      func(p *pair) error
	}{
		"own endpoint":  {true, allTransports(), func(p *pair) error { return p.a.Close() }},
		"own worker":    {true, allTransports(), func(p *pair) error { return p.wa.Close() }},
		"peer endpoint": {false, allTransports(), func(p *pair) error { return p.b.Close() }},
		"peer worker":   {false, remoteTransports(), func(p *pair) error { return p.wb.Close() }},
	}
	for closerName, closer := range closers {
		for callName, c := range blockingCalls {
			for when, timing := range timings {
				t.Run(closerName+"/"+when+"/"+callName, func(t *testing.T) {
					over(t, closer.transports, func(t *testing.T, transport string) {
						p := connect(t, transport, budget(tight))
						err := timing(t, func() error { return c.call(p) }, func() {
							require.NoError(t, await(t, async(func() error { return closer.close(p) })))
							await(t, p.a.Done())
						})
						switch {
						case closer.local:
							requireOpError(t, err, p.a, net.ErrClosed)
						case c.receives:
							requireBareEOF(t, err)
						default:
							requireOpError(t, err, p.a, ucp.ErrPeerClosed)
						}
					})
				})
			}
		}
	}
}

func TestWorkerCloseAgainstItsOwnBlockingCalls(t *testing.T) {
	calls := map[string]func(p *pair) error{
		"Recv":   func(p *pair) error { return errOf(p.wb.Recv(p.ctx, ucp.Any(), nil)) },
		"Probe":  func(p *pair) error { return errOf(p.wb.Probe(p.ctx, ucp.Any())) },
		"Accept": func(p *pair) error { return errOf(p.l.Accept(p.ctx)) },
	}
	for name, call := range calls {
		for when, timing := range timings {
			t.Run(when+"/"+name, func(t *testing.T) {
				eachPair(t, func(t *testing.T, p *pair) {
					err := timing(t, func() error { return call(p) }, func() { require.NoError(t, p.wb.Close()) })
					requireOpError(t, err, nil, net.ErrClosed)
				})
			})
		}
	}
}

func TestFinishedRequestsKeepTheirResultsAfterClose(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		r1, r2 := p.post(p.b, only(1), small), p.post(p.wb, only(2), large)
		s1, s2 := p.a.StartSend(1, payload(1, small)), p.a.StartSend(2, payload(2, large))
		for _, r := range []ucp.Request{r1.Request, r2.Request, s1, s2} {
			await(t, r.Done())
		}
		require.NoError(t, p.wa.Close())
		require.NoError(t, p.wb.Close())
		p.finish(s1, s2)
		r1.yields(1, payload(1, small))
		r2.yields(2, payload(2, large))
	}, rendezvous)
}
