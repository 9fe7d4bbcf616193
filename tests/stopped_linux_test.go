package tests

import (
	"bytes"
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

// requireTimesOut checks that call obeys its context.
func requireTimesOut(t *testing.T, call func(ctx context.Context) error) {
	t.Helper()
	ctx := within(t, grace)
	require.ErrorIs(t, await(t, async(func() error { return call(ctx) })), context.DeadlineExceeded)
}

func TestContextsWorkAgainstStoppedPeer(t *testing.T) {
	over(t, remoteTransports(), func(t *testing.T, transport string) {
		c, p := connectChild(t, transport)
		c.stop()
		p.reversed().send(1, payload(0, small))
		requireTimesOut(t, p.b.Flush) // it has not reached the worker
		requireTimesOut(t, p.b.Shutdown)
		requireTimesOut(t, func(ctx context.Context) error { return errOf(p.b.Recv(ctx, only(1), nil)) })
		requireTimesOut(t, func(ctx context.Context) error { return p.b.Send(ctx, 2, payload(0, large)) })
		p.requireWorkerUsable()

		c.resume()
		c.do(messages("receive", 1, small, 1))
		c.tell(messages("send", 3, large, 1))
		p.expect(3, payload(0, large))
		c.answer()
		require.NoError(t, p.b.Shutdown(p.ctx))
	})
}

func TestDialObeysContextAgainstStoppedListener(t *testing.T) {
	over(t, remoteTransports(), func(t *testing.T, transport string) {
		c, w := startChild(t, transport, -1), newWorker(t, transport)
		addr := c.do(order{Op: "listen"}).Text
		c.stop()
		requireTimesOut(t, func(ctx context.Context) error { return errOf(w.Dial(ctx, addr)) })
		c.resume()
		requireCarrier(t, dial(t, w, addr), transport)
	})
}

func TestCancelSendWhileReceiverIsStopped(t *testing.T) {
	over(t, remoteTransports(), func(t *testing.T, transport string) {
		c, p := connectChild(t, transport)
		delay := time.Duration(seeded(t).IntN(3000)) * time.Microsecond
		buf := bytes.Clone(payload(0, huge))
		s := p.b.StartSend(1, buf)
		require.NoError(t, p.b.Send(p.ctx, markerTag, nil))
		c.do(messages("receive", markerTag, 0, 1))
		c.tell(messages("drain", 1, huge, 1))
		spin(delay)
		c.stop()

		ctx := within(t, grace)
		err := await(t, async(func() error { return errOf(s.Wait(ctx)) }))
		clear(buf)
		c.resume()
		require.NoError(t, p.b.Shutdown(p.ctx))

		a := c.answer() // which fails if the child was given the cleared bytes
		t.Logf("send: %v; receive: %+v", err, a)
		if err == nil {
			require.Equal(t, 1, a.N)
		} else {
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.NotEqual(t, ucp.ErrPeerLost.Error(), a.Text)
		}
	})
}

func TestCancelSendIntoFullTransport(t *testing.T) {
	over(t, remoteTransports(), func(t *testing.T, transport string) {
		c, p := connectChild(t, transport)
		c.stop()
		const size = large - 1
		buf, sent := make([]byte, size), 0
		for ; ; sent++ {
			require.Less(t, sent, 100, "sends to a stopped peer never wait")
			copy(buf, payload(sent, size))
			ctx := within(t, 3*grace)
			err := await(t, async(func() error { return p.b.Send(ctx, 1, buf) }))
			clear(buf)
			if err != nil {
				require.ErrorIs(t, err, context.DeadlineExceeded)
				break
			}
		}
		c.resume()
		c.tell(messages("drain", 1, size, endless))
		require.NoError(t, p.b.Shutdown(p.ctx))
		a := c.answer()
		require.Contains(t, []int{sent, sent + 1}, a.N)
		require.NotEqual(t, ucp.ErrPeerLost.Error(), a.Text)
	})
}

func TestCancelReceiveWhileSenderIsStopped(t *testing.T) {
	over(t, remoteTransports(), func(t *testing.T, transport string) {
		c, p := connectChild(t, transport)
		c.tell(messages("send", 1, huge, 1))
		m := p.probe(p.b, only(1))
		buf := make([]byte, huge)
		ctx, cancel := context.WithCancel(p.ctx)
		defer cancel()
		received := async(func() error { return errOf(m.Recv(ctx, buf)) })
		spin(time.Duration(seeded(t).IntN(3000)) * time.Microsecond)
		c.stop()
		cancel()
		if err := await(t, received); err == nil {
			require.NoError(t, checkBytes(buf, payload(0, huge)))
		} else {
			require.ErrorIs(t, err, context.Canceled)
		}
		m.Discard() // in case the cancel came before the receive began
		clear(buf)

		c.resume()
		c.answer() // the sender succeeds
		c.do(messages("send", 2, small, 1))
		p.expect(2, payload(0, small))
		requireUntouched(t, buf)
	})
}

func TestEndpointCloseAgainstStoppedPeer(t *testing.T) {
	over(t, remoteTransports(), func(t *testing.T, transport string) {
		c, p := connectChild(t, transport)
		c.stop()
		sent := sendUntilStalled(t, p.b, 4000, 3000)
		pending := p.b.StartSend(2, payload(0, large))
		require.NoError(t, await(t, async(p.b.Close)))
		require.ErrorIs(t, errOf(pending.Wait(p.ctx)), net.ErrClosed)

		c.resume()
		a := c.do(messages("drain", 1, 4000, endless))
		require.Equal(t, io.EOF.Error(), a.Text)
		require.Contains(t, []int{sent, sent + 1}, a.N)
	})
}

func TestWorkerCloseAgainstStoppedPeer(t *testing.T) {
	overAtOnce(t, remoteTransports(), func(t *testing.T, transport string) {
		c, p := connectChild(t, transport)
		c.stop()
		sent := sendUntilStalled(t, p.b, 4000, 3000)
		closeErr := await(t, async(p.wb.Close))

		c.resume()
		a := c.do(messages("drain", 1, 4000, endless))
		t.Logf("Close: %v; %d of %d arrived, then %s", closeErr, a.N, sent, a.Text)
		if a.N < sent {
			require.Error(t, closeErr, "completed sends were abandoned without a word")
			require.Equal(t, ucp.ErrPeerLost.Error(), a.Text)
		}
	})
}

func TestStoppedPeerIsLostAfterPeerTimeout(t *testing.T) {
	const timeout = time.Second
	overAtOnce(t, remoteTransports(), func(t *testing.T, transport string) {
		c, p := connectChild(t, transport, peerTimeout(timeout))
		patientChild, patient := connectChild(t, transport, peerTimeout(-1))
		patientChild.stop()

		lastHeard := time.Now()
		c.do(messages("send", 1, small, 1))
		p.expect(1, payload(0, small))
		c.stop()
		r, s := p.b.StartRecv(only(1), nil), p.b.StartSend(1, payload(0, large))
		await(t, p.b.Done())
		require.GreaterOrEqual(t, time.Since(lastHeard), timeout/2, "lost too early")
		p.requireLost(p.b.Err())
		p.requireLost(errOf(r.Wait(p.ctx)))
		p.requireLost(errOf(s.Wait(p.ctx)))

		c.resume()
		require.Equal(t, ucp.ErrPeerLost.Error(), c.do(messages("drain", 2, 0, 1)).Text)

		patientChild.resume()
		patientChild.do(messages("send", 1, small, 1))
		patient.expect(1, payload(0, small))
	})
}

func TestOwnStoppedTimeDoesNotCount(t *testing.T) {
	testenv.Slow(t)
	const timeout = 1500 * time.Millisecond
	overAtOnce(t, remoteTransports(), func(t *testing.T, transport string) {
		judge, peer := startChild(t, transport, timeout), startChild(t, transport, -1)
		peer.do(order{Op: "dial", Addr: judge.do(order{Op: "listen"}).Text})
		judge.do(order{Op: "accept"})

		// The peer stops first and resumes last, so the judge wakes to silence.
		peer.stop()
		judge.stop()
		time.Sleep(timeout + timeout/3)
		judge.resume()
		require.Equal(t, transport, judge.do(order{Op: "transport"}).Text)
		time.Sleep(grace)
		peer.resume()

		peer.do(messages("send", 1, small, 1))
		judge.do(messages("receive", 1, small, 1))
		judge.do(order{Op: "flush"})
	})
}
