package ucpdebug

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"

	"github.com/weft/weft/internal/certtest"
	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
	"github.com/weft/weft/uct"
)

func TestMain(m *testing.M) {
	testenv.ClearSettings()
	if err := os.Setenv("WEFT_DEVICES", testenv.Loopback()); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func newWorker(t *testing.T, cfg ucp.Config) *ucp.Worker {
	cfg.Devices = testenv.Loopback()
	w, err := ucp.NewWorker(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = w.Close() }) // sends are left waiting on purpose
	return w
}

func listen(t *testing.T, w *ucp.Worker) *ucp.Listener {
	l, err := w.Listen("127.0.0.1:0")
	require.NoError(t, err)
	return l
}

func connect(t *testing.T, w *ucp.Worker, l *ucp.Listener) (dialed, accepted *ucp.Endpoint) {
	dialed, err := w.Dial(t.Context(), l.Addr().String())
	require.NoError(t, err)
	accepted, err = l.Accept(t.Context())
	require.NoError(t, err)
	return dialed, accepted
}

// page is the handler's answer as a browser would parse it.
type page struct{ *html.Node }

func get(t *testing.T, w *ucp.Worker, filter string) page {
	out := httptest.NewRecorder()
	Handler(w).ServeHTTP(out, httptest.NewRequest(http.MethodGet, "/debug/weft?peer="+url.QueryEscape(filter), nil))
	require.Equal(t, http.StatusOK, out.Code, out.Body.String())
	root, err := html.Parse(out.Body)
	require.NoError(t, err)
	return page{root}
}

// all returns the text of each element of that name, with a space between its parts.
func (p page) all(element string) (texts []string) {
	for n := range p.Descendants() {
		if n.Type != html.ElementNode || n.Data != element {
			continue
		}
		var words []string
		for part := range n.Descendants() {
			if part.Type == html.TextNode {
				words = append(words, strings.Fields(part.Data)...)
			}
		}
		texts = append(texts, strings.Join(words, " "))
	}
	return texts
}

func (p page) rows() string { return strings.Join(p.all("tr"), "\n") }

func TestThePageShowsWhatWaitsAndWhy(t *testing.T) {
	cfg := ucp.Config{Allow: "tcp", RendezvousThreshold: 1 << 20}
	w := newWorker(t, cfg)
	l := listen(t, w.Scope())
	peer, e := connect(t, newWorker(t, cfg), l)
	e.StartRecv(ucp.Match{Tag: 5}, make([]byte, 64))
	e.StartSend(9, make([]byte, 3<<20))
	require.NoError(t, peer.Send(t.Context(), 6, []byte("hello")))
	require.NoError(t, peer.Flush(t.Context()))

	p, addr := get(t, w, ""), e.Peer().Addr.String()
	for _, row := range []string{
		`[\d.]+ m?s send 9 3 MiB ` + addr + ` scope 1 a receive at the peer`,
		`[\d.]+ m?s message 6 5 B ` + addr + ` scope 1 a receive that matches`,
		`[\d.]+ m?s recv 5 64 B ` + addr + ` scope 1 a message that matches`,
		`tag 1 MiB rendezvous-z?copy tcp`,
		`tag tcp eager-short 1 5 B`,
		`shm not allowed by .*`,
		`shm not-allowed 1`,
	} {
		assert.Regexp(t, "(?m)^"+row+"$", p.rows())
	}
	assert.NotContains(t, p.all("body")[0], l.Ticket())

	require.NoError(t, peer.Close())
	<-e.Done()
	assert.Contains(t, get(t, w, "").all("p"), ucp.ErrPeerClosed.Error())
}

func TestTextFromPeersStaysText(t *testing.T) {
	const markup = `"><img src=x><script>alert(1)</script>`
	authority := certtest.NewAuthority("ours")
	server, client := authority.Mutual("127.0.0.1")
	client.Certificates = []tls.Certificate{authority.Issue("\u202e" + markup)}
	absent := uct.Transport{Name: "absent", Open: func(uct.Params) (uct.IfaceOps, error) {
		return uct.IfaceOps{}, fmt.Errorf("%s: %w", markup, errors.ErrUnsupported)
	}}
	w := newWorker(t, ucp.Config{ServerTLS: server})
	connect(t, newWorker(t, ucp.Config{ClientTLS: client, Transports: append(ucp.DefaultTransports(), absent)}), listen(t, w))

	p := get(t, w, "")
	assert.Contains(t, p.rows(), markup, "the dialer's reason")
	assert.Contains(t, strings.Join(p.all("code"), "\n"), "CN=\ufffd"+`\"\>\<img src=x\>`)
	for _, p := range []page{p, get(t, w, markup)} {
		assert.Empty(t, append(p.all("img"), p.all("script")...))
	}
}

func TestACrowdIsCutDownAndTheStuckComeFirst(t *testing.T) {
	cfg := ucp.Config{Allow: "tcp", RendezvousThreshold: 1}
	w, other := newWorker(t, cfg), newWorker(t, cfg)
	l := listen(t, w)
	var last *ucp.Endpoint
	for range maxEndpoints + 10 {
		_, last = connect(t, other, l)
		last.StartRecv(ucp.Match{Tag: 1}, nil)
		last.StartRecv(ucp.Any(), nil)
	}
	for range 50 {
		last.StartSend(7, []byte("stuck"))
	}

	p, addr := get(t, w, ""), last.Peer().Addr.String()
	require.Len(t, p.all("summary"), maxEndpoints)
	assert.Contains(t, p.all("summary")[0], addr)
	assert.Contains(t, p.all("tr")[1], "send and 49 younger 7 5 B "+addr)
	assert.Contains(t, p.all("p"), "10 more are not shown. Filter by peer to see them.")
	assert.Contains(t, p.all("p"), "21 more are not shown. Filter by peer to see them.")
	assert.Len(t, get(t, w, addr).all("summary"), 1)
}

func TestAClosedWorkerStillHasAPageThatCanOnlyBeRead(t *testing.T) {
	w := newWorker(t, ucp.Config{})
	require.NoError(t, w.Close())
	assert.Subset(t, get(t, w, "").all("p"), []string{"Not listening", "Nothing.", "None."})

	out := httptest.NewRecorder()
	Handler(w).ServeHTTP(out, httptest.NewRequest(http.MethodPost, "/", nil))
	assert.Equal(t, http.StatusMethodNotAllowed, out.Code)
}

func TestFormats(t *testing.T) {
	assert.Equal(t, []string{"0 B", "1023 B", "1.5 KiB", "16 GiB"}, []string{formatBytes(0), formatBytes(1023), formatBytes(1536), formatBytes(16 << 30)})
	assert.Equal(t, []string{"0 ms", "1.5 s", "1h0m1s"}, []string{formatDuration(0), formatDuration(1500 * time.Millisecond), formatDuration(time.Hour + time.Second)})
	assert.Equal(t, "0x100, ignoring 0xff", formatMatch(&ucp.Match{Tag: 256, Ignore: 255}))
}
