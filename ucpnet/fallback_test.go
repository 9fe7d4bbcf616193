package ucpnet

import (
	"context"
	"io"
	"net"
	"net/netip"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/ucp"
)

func plainListener(t *testing.T, address string) *net.TCPListener {
	l, err := net.Listen("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	plainServers.forget(addrPortOf(l.Addr()))
	return l.(*net.TCPListener)
}

func dial(t *testing.T, d Dialer, address string) *Conn {
	c, err := d.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c.(*Conn)
}

func accept(t *testing.T, l net.Listener) net.Conn {
	c, err := l.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func TestPlainServerSeesOneConnectionAndNoStrayByte(t *testing.T) {
	for name, d := range map[string]Dialer{"unnamed": {}, "named": {Networks: loopbackNetworks}} {
		t.Run(name, func(t *testing.T) {
			leaktest.Check(t)
			l := plainListener(t, anyPort)
			client := dial(t, d, l.Addr().String())
			require.Equal(t, Plain, client.Path().Transport)
			require.ErrorContains(t, client.Path().Reason, "fast path")
			server := accept(t, l)
			requireCarries(t, server, client, []byte("220 the server speaks first\r\n"))
			require.NoError(t, client.CloseWrite())
			got, err := io.ReadAll(server)
			require.NoError(t, err)
			require.Empty(t, got)

			require.NoError(t, l.SetDeadline(time.Now().Add(moment)))
			require.Error(t, errOf(l.Accept()), "there was a second connection")
		})
	}
}

func TestOneListenerServesBothKindsAndMaySpeakFirst(t *testing.T) {
	eachWay(t, fastPaths(), func(t *testing.T, w *way) {
		plainClient, err := net.Dial("tcp", w.listener.Addr().String())
		require.NoError(t, err)
		defer plainClient.Close()
		plainServer := accept(t, w.listener).(*Conn) // though the client is silent
		require.Equal(t, "plain (the client came by TCP)", plainServer.Path().String())
		client, server := w.pair(t)
		requireCarries(t, plainServer, plainClient, []byte("hello"))
		requireCarries(t, server, client, []byte("hello"))
	})
}

// A firewall drops the question, as this socket does. If the second dial waited, it would hang.
func TestOnlyTheFirstDialWaitsForASilentBeacon(t *testing.T) {
	l := plainListener(t, anyPort)
	for tries := 0; ; tries++ {
		deaf, err := net.ListenPacket("udp", l.Addr().String())
		if err == nil {
			defer deaf.Close()
			break
		}
		require.Less(t, tries, 10, err)
		l = plainListener(t, anyPort)
	}
	d := Dialer{Networks: loopbackNetworks}
	require.ErrorIs(t, dial(t, d, l.Addr().String()).Path().Reason, errSilent)
	withPatientBeacons(t)
	require.ErrorIs(t, dial(t, d, l.Addr().String()).Path().Reason, errSilent)
}

func TestBothEndsHaveToNameTheNetwork(t *testing.T) {
	leaktest.Check(t)
	withPatientBeacons(t)
	elsewhere := []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	w := newWorker(t, ucp.Config{Allow: "tcp"})
	l := listen(t, ListenConfig{Worker: w, Networks: elsewhere})
	require.ErrorIs(t, dial(t, Dialer{Networks: loopbackNetworks}, l.Addr().String()).Path().Reason, errNotOurNetwork)
	l = listen(t, ListenConfig{Worker: w, Networks: loopbackNetworks})
	require.Equal(t, Plain, dial(t, Dialer{Networks: elsewhere}, l.Addr().String()).Path().Transport)
	t.Setenv("WEFT_NETWORKS", "192.0.2.0/24, 127.0.0.1")
	require.Equal(t, "tcp", dial(t, Dialer{}, l.Addr().String()).Path().Transport)
}

func TestFastPathThatFailsFallsBack(t *testing.T) {
	leaktest.Check(t)
	withPatientBeacons(t)
	l := listen(t, ListenConfig{Worker: newWorker(t, ucp.Config{Allow: "tcp"}), Networks: loopbackNetworks})
	client := dial(t, Dialer{Worker: newWorker(t, ucp.Config{Allow: "self"}), Networks: loopbackNetworks}, l.Addr().String())
	require.ErrorContains(t, client.Path().Reason, "the server's fast path failed")
	requireCarries(t, client, accept(t, l), []byte("hello"))
}

func TestClosedListenerRefuses(t *testing.T) {
	eachWay(t, fastPaths(), func(t *testing.T, w *way) {
		client, server := w.pair(t)
		unaccepted := dial(t, w.client, w.listener.Addr().String())
		require.NoError(t, w.listener.Close())
		require.ErrorIs(t, errOf(w.listener.Accept()), net.ErrClosed)
		require.ErrorIs(t, w.listener.Close(), net.ErrClosed)
		require.ErrorIs(t, errOf(unaccepted.Read(make([]byte, 1))), syscall.ECONNRESET)
		require.ErrorIs(t, errOf(w.client.Dial("tcp", w.listener.Addr().String())), syscall.ECONNREFUSED)
		requireCarries(t, client, server, []byte("accepted ones live on"))
	})
}

func TestDialHeedsItsContext(t *testing.T) {
	w := newWay(t, fastPaths()[0])
	ctx, cancel := context.WithCancel(t.Context())
	c, err := w.client.DialContext(ctx, "tcp", w.listener.Addr().String())
	require.NoError(t, err)
	defer c.Close()
	cancel()
	requireCarries(t, c, accept(t, w.listener), []byte("it covered only the dial"))
	require.ErrorIs(t, errOf(w.client.DialContext(ctx, "tcp", w.listener.Addr().String())), context.Canceled)
}

func TestOtherNetworksAreLeftToPackageNet(t *testing.T) {
	l, err := Listen("unix", filepath.Join(t.TempDir(), "s"))
	require.NoError(t, err)
	defer l.Close()
	c, err := Dial("unix", l.Addr().String())
	require.NoError(t, err)
	defer c.Close()
	require.IsType(t, &net.UnixConn{}, c)
	require.ErrorContains(t, errOf(Dial("pigeon", "loft")), "unknown network")
}

func TestBadInputIsNamed(t *testing.T) {
	require.ErrorContains(t, errOf(Dial("tcp", "127.0.0.1")), "missing port")
	require.ErrorContains(t, errOf(Listen("tcp", "127.0.0.1:70000")), "invalid port")
	require.ErrorContains(t, errOf((&Dialer{Networks: make([]netip.Prefix, 1)}).Dial("tcp", anyPort)), "Networks[0]")
	t.Setenv("WEFT_NETWORKS", "10.0.0.0/8,10.1/16")
	require.ErrorContains(t, errOf(Listen("tcp", anyPort)), `WEFT_NETWORKS="10.0.0.0/8,10.1/16": "10.1/16"`)
	require.ErrorContains(t, errOf(Dial("tcp", anyPort)), `WEFT_NETWORKS="10.0.0.0/8,10.1/16": "10.1/16"`)
}
