package ucpnet

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/certtest"
	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/internal/testenv"
)

func init() { roles["http"] = serveHTTP }

type connKey struct{}

// serveHTTP answers with the protocol and the path of a request, and then its body.
func serveHTTP([]string) {
	certificate := certtest.NewAuthority("ca").Issue("server", "127.0.0.1")
	s := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			c := r.Context().Value(connKey{}).(net.Conn)
			if secure, ok := c.(*tls.Conn); ok {
				c = secure.NetConn()
			}
			body, err := io.ReadAll(r.Body)
			check(err)
			fmt.Fprintf(w, "%s over %s\n%s", r.Proto, c.(*Conn).Path().Transport, body)
		}),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
		TLSConfig:   &tls.Config{Certificates: []tls.Certificate{certificate}},
		Protocols:   new(http.Protocols),
		ReadTimeout: long,
	}
	s.Protocols.SetHTTP1(true)
	s.Protocols.SetHTTP2(true)
	s.Protocols.SetUnencryptedHTTP2(true)
	open, err := Listen("tcp", anyPort)
	check(err)
	secure, err := Listen("tcp", anyPort)
	check(err)
	fmt.Println(open.Addr(), secure.Addr(), base64.StdEncoding.EncodeToString(certificate.Certificate[0]))
	go func() { check(s.ServeTLS(secure, "", "")) }()
	check((&http.Server{Handler: s.Handler, ConnContext: s.ConnContext, Protocols: s.Protocols}).Serve(open))
}

func TestStockHTTP(t *testing.T) {
	leaktest.Check(t)
	told := strings.Fields(spawn(t, 0, "http").begin(t))
	open, secure := "http://"+told[0], "https://"+told[1]
	der, err := base64.StdEncoding.DecodeString(told[2])
	require.NoError(t, err)
	certificate, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(certificate)

	for name, c := range map[string]struct {
		url, proto string
		enable     func(*http.Protocols, bool)
	}{
		"1.1":     {open, "HTTP/1.1", (*http.Protocols).SetHTTP1},
		"2":       {open, "HTTP/2.0", (*http.Protocols).SetUnencryptedHTTP2},
		"1.1+TLS": {secure, "HTTP/1.1", (*http.Protocols).SetHTTP1},
		"2+TLS":   {secure, "HTTP/2.0", (*http.Protocols).SetHTTP2},
	} {
		t.Run(name, func(t *testing.T) {
			transport := &http.Transport{DialContext: new(Dialer).DialContext, TLSClientConfig: &tls.Config{RootCAs: roots}, Protocols: new(http.Protocols)}
			defer transport.CloseIdleConnections()
			c.enable(transport.Protocols, true)
			var callers []func() error
			for _, size := range []int{0, 100, 70_000, 3 << 20} {
				callers = append(callers, start(func() error { return postOften(transport, c.url, c.proto, pattern(size)) }))
			}
			for _, result := range callers {
				require.NoError(t, result())
			}
		})
	}
	t.Run("curl", func(t *testing.T) {
		testenv.Need(t, "curl", errOf(exec.LookPath("curl")))
		out, err := exec.Command("curl", "-q", "-sS", "--noproxy", "*", "--max-time", "120", "--data", "hello", open).CombinedOutput()
		require.NoError(t, err, string(out))
		require.Equal(t, "HTTP/1.1 over plain\nhello", string(out))
	})
}

func postOften(transport *http.Transport, url, proto string, body []byte) error {
	want := append([]byte(proto+" over shm\n"), body...)
	for range 5 {
		response, err := (&http.Client{Transport: transport}).Post(url, "application/octet-stream", bytes.NewReader(body))
		if err != nil {
			return err
		}
		got, err := io.ReadAll(response.Body)
		if _ = response.Body.Close(); err != nil {
			return err
		}
		if !bytes.Equal(want, got) {
			return fmt.Errorf("%d bytes were answered by %d: %.30q", len(body), len(got), got)
		}
	}
	return nil
}
