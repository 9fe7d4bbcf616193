package tests

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/ucp"
)

// localTransports are those that need no TCP port.
func localTransports() []string {
	return slices.DeleteFunc(allTransports(), func(name string) bool { return name == "tcp" })
}

func listenByTicket(t *testing.T, w *ucp.Worker) *ucp.Listener {
	t.Helper()
	l, err := w.ListenByTicket()
	require.NoError(t, err)
	require.NotNil(t, l.Addr())
	return l
}

// eachTicket runs f with p.l made by Listen, and again by ListenByTicket.
func eachTicket(t *testing.T, f func(t *testing.T, p *pair), options ...option) {
	t.Run("Listen", func(t *testing.T) { eachPair(t, f, options...) })
	t.Run("ListenByTicket", func(t *testing.T) {
		over(t, localTransports(), func(t *testing.T, transport string) {
			p := connect(t, transport, options...)
			p.l = listenByTicket(t, p.wb)
			f(t, p)
		})
	})
}

func (p *pair) anotherByTicket() *pair {
	p.t.Helper()
	return join(p.t, p.transport, p.wa, p.wb, p.l, p.l.Ticket())
}

func TestDialByTicket(t *testing.T) {
	eachTicket(t, func(t *testing.T, p *pair) {
		require.Regexp(t, `^[[:print:]]+$`, p.l.Ticket(), "one line of text")
		p.anotherByTicket().requireUsable()
		p.anotherByTicket().requireUsable()
	})
}

func TestTicketDiesWithListener(t *testing.T) {
	eachTicket(t, func(t *testing.T, p *pair) {
		ticket, q := p.l.Ticket(), p.anotherByTicket()
		listen(t, p.wb) // keeps the worker reachable
		require.NoError(t, p.l.Close())
		requireOpError(t, errOf(p.wa.Dial(p.ctx, ticket)), nil, ucp.ErrUnreachable)
		q.requireUsable()
	})
}

func TestTicketDoesNotOpenTheNextListenerOnItsPort(t *testing.T) {
	eachPair(t, func(t *testing.T, p *pair) {
		ticket := p.l.Ticket()
		require.NoError(t, p.l.Close())
		var err error
		p.l, err = p.wb.Listen(p.l.Addr().String())
		require.NoError(t, err)
		requireOpError(t, errOf(p.wa.Dial(p.ctx, ticket)), nil, ucp.ErrUnreachable)
		p.anotherByTicket().requireUsable()
	})
}

// damaged returns ticket cut short at, and changed in, every position.
func damaged(ticket string) []string {
	all := []string{ticket + "A", ticket + ticket}
	for i := range len(ticket) {
		other := "A"
		if strings.EqualFold(ticket[i:i+1], other) {
			other = "w"
		}
		all = append(all, ticket[:i], ticket[:i]+other+ticket[i+1:])
	}
	return all
}

// These tickets name no host, so no damage can send a dial off this machine.
func TestDamagedTicketsAreRefused(t *testing.T) {
	over(t, localTransports(), func(t *testing.T, transport string) {
		p := connect(t, transport)
		p.l = listenByTicket(t, p.wb)
		for _, bad := range damaged(p.l.Ticket()) {
			_, err := p.wa.Dial(p.ctx, bad)
			require.Error(t, err, "%q passed for %q", bad, p.l.Ticket())
			requireOpError(t, err, nil)
			requireNoSecret(t, p.l.Ticket(), err.Error())
		}
		p.anotherByTicket().requireUsable()
	})
}

// requireNoSecret fails if text quotes a stretch of ticket. A ticket is opaque,
// so any part long enough not to be its prefix may be the secret.
func requireNoSecret(t *testing.T, ticket, text string) {
	t.Helper()
	const stretch = 16
	for i := range len(ticket) - stretch + 1 {
		if strings.Contains(text, ticket[i:i+stretch]) {
			t.Fatalf("part of the ticket %q shows in: %s", ticket, text)
		}
	}
}

func TestTicketGivenToListenStaysSecret(t *testing.T) {
	leaktest.Check(t)
	w := newWorker(t, "")
	ticket := listen(t, w).Ticket()
	_, err := w.Listen(ticket)
	requireOpError(t, err, nil)
	requireNoSecret(t, ticket, err.Error())
}

func TestTicketStaysSecret(t *testing.T) {
	core, logs := observer.New(zap.DebugLevel)
	eachTicket(t, func(t *testing.T, p *pair) {
		ticket, q := p.l.Ticket(), p.anotherByTicket()
		shown := []any{p.l.Addr(), q.a.Peer(), q.b.Peer(), q.a.Plan(), q.b.Plan()}
		shown = append(shown, errOf(p.wa.Dial(cancelled(), ticket)))
		require.NoError(t, p.l.Close())
		shown = append(shown, errOf(p.wa.Dial(p.ctx, ticket)))
		require.NoError(t, p.wa.Close())
		shown = append(shown, errOf(p.wa.Dial(p.ctx, ticket)), q.a.Err())
		for _, entry := range logs.TakeAll() {
			shown = append(shown, entry.Message, entry.ContextMap())
		}
		requireNoSecret(t, ticket, fmt.Sprintf("%+v", shown))
	}, func(c *ucp.Config) { c.Logger = zap.New(core) })
}
