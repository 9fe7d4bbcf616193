package ucpprom_test

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weft/weft/ucp"
	"github.com/weft/weft/ucpprom"
)

func ExampleNewCollector() {
	w, err := ucp.NewWorker(ucp.Config{})
	check(err)
	defer w.Close()

	registry := prometheus.NewRegistry()
	registry.MustRegister(ucpprom.NewCollector(w))
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := httptest.NewServer(mux) // in a program: http.ListenAndServe("localhost:9090", mux)
	defer server.Close()

	response, err := http.Get(server.URL + "/metrics")
	check(err)
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "weft_endpoints") {
			fmt.Println(lines.Text())
		}
	}
	// Output: weft_endpoints 0
}

// check stands for the error handling of a real program.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
