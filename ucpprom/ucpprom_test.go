package ucpprom

import (
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

func TestMain(m *testing.M) {
	testenv.ClearSettings()
	if err := os.Setenv("WEFT_DEVICES", testenv.Loopback()); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestTwoWorkersAreScrapedFromOneRegistry(t *testing.T) {
	ctx, registry := t.Context(), prometheus.NewPedanticRegistry()
	newWorker := func(name string) *ucp.Worker {
		w, err := ucp.NewWorker(ucp.Config{Allow: "tcp", Devices: testenv.Loopback()})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, w.Close()) })
		require.NoError(t, prometheus.WrapRegistererWith(prometheus.Labels{"worker": name}, registry).Register(NewCollector(w)))
		return w
	}
	client, server := newWorker("client"), newWorker("server")
	l, err := server.Listen("127.0.0.1:0")
	require.NoError(t, err)
	e, err := client.Scope().Dial(ctx, l.Addr().String())
	require.NoError(t, err)
	for range 3 {
		require.NoError(t, e.Send(ctx, 1, []byte("hello")))
	}
	require.NoError(t, e.Shutdown(ctx))

	out := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(out, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	assert.Subset(t, strings.Split(out.Body.String(), "\n"), []string{
		`weft_sent_operations_total{op="tag",protocol="eager-short",transport="tcp",worker="client"} 3`,
		`weft_sent_bytes_total{op="tag",protocol="eager-short",transport="tcp",worker="client"} 15`,
		`weft_received_messages_total{op="tag",protocol="eager-short",transport="tcp",worker="server"} 3`,
		`weft_received_bytes_total{op="tag",protocol="eager-short",transport="tcp",worker="server"} 15`,
		`weft_fallbacks_total{reason="not-allowed",transport="shm",worker="client"} 1`,
		`weft_connections_total{worker="client"} 1`,
		`weft_endpoints{worker="client"} 0`,
	})
	problems, err := testutil.GatherAndLint(registry)
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestEveryNumberInStatsHasExactlyOneMetric(t *testing.T) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[ucp.Stats]()) {
		var s ucp.Stats
		switch v := reflect.ValueOf(&s).Elem().FieldByIndex(field.Index); {
		case v.CanInt():
			v.SetInt(1)
		case v.CanUint():
			v.SetUint(1)
		default:
			continue
		}
		assert.Len(t, slices.DeleteFunc(slices.Clone(scalars), func(m scalar) bool { return m.value(&s) == 0 }), 1, field.Name)
	}
}
