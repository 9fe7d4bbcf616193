package ucpprom_test

import (
	"log"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weft/weft/ucp"
	"github.com/weft/weft/ucpprom"
)

func ExampleNewCollector() {
	w, err := ucp.NewWorker(ucp.Config{})
	if err != nil {
		log.Fatal(err)
	}
	prometheus.MustRegister(ucpprom.NewCollector(w))
	http.Handle("/metrics", promhttp.Handler())
	log.Fatal(http.ListenAndServe("localhost:9090", nil))
}
