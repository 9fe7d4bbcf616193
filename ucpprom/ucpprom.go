// Package ucpprom exports a worker's statistics to Prometheus. It is a module of its own, so
// that only programs that want Prometheus depend on it.
package ucpprom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weft/weft/ucp"
)

// NewCollector returns a collector of [ucp.Worker.Stats], which takes in w's scopes. No label
// names a peer, so the number of series does not grow with them. To register several workers,
// tell them apart with [prometheus.WrapRegistererWith].
func NewCollector(w *ucp.Worker) prometheus.Collector { return collector{w} }

type collector struct{ worker *ucp.Worker }

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("weft_"+name, help, labels, nil)
}

// scalar is a metric without labels.
type scalar struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(*ucp.Stats) float64
}

func counter(name, help string, value func(*ucp.Stats) float64) scalar {
	return scalar{describe(name+"_total", help), prometheus.CounterValue, value}
}

func gauge(name, help string, value func(*ucp.Stats) float64) scalar {
	return scalar{describe(name, help), prometheus.GaugeValue, value}
}

var scalars = []scalar{
	gauge("endpoints", "Endpoints that have not ended.", func(s *ucp.Stats) float64 { return float64(s.Endpoints) }),
	counter("connections", "Endpoints that were made.", func(s *ucp.Stats) float64 { return float64(s.Connected) }),
	counter("lost_peers", "Endpoints whose peer died, fell silent or broke the protocol.", func(s *ucp.Stats) float64 { return float64(s.Lost) }),
	gauge("unexpected_bytes", "Budget that peers' unreceived messages hold.", func(s *ucp.Stats) float64 { return float64(s.UnexpectedBytes) }),
	counter("unhandled_messages", "Active messages dropped for want of a handler.", func(s *ucp.Stats) float64 { return float64(s.Unhandled) }),
	gauge("stalled_endpoints", "Endpoints whose sends wait for the peer's budget.", func(s *ucp.Stats) float64 { return float64(s.Stalled) }),
	counter("stalls", "Times that an endpoint's sends began to wait for the peer's budget.", func(s *ucp.Stats) float64 { return float64(s.Stalls) }),
	counter("stalled_seconds", "Time that sends waited for the peer's budget, summed over endpoints.", func(s *ucp.Stats) float64 { return s.StallTime.Seconds() }),
	counter("sleeps", "Times that the polling goroutine found nothing to do and slept.", func(s *ucp.Stats) float64 { return float64(s.Sleeps) }),
	counter("wakeups", "Times that one goroutine had to wake another.", func(s *ucp.Stats) float64 { return float64(s.Wakeups) }),
	gauge("process_mapped_bytes", "Shared memory that weft has mapped in the whole process.", func(s *ucp.Stats) float64 { return float64(s.MappedBytes) }),
	gauge("process_pinned_bytes", "Memory that weft has registered with RDMA devices in the whole process.", func(s *ucp.Stats) float64 { return float64(s.PinnedBytes) }),
}

var (
	route = []string{"op", "transport", "protocol"}

	sent          = describe("sent_operations_total", "Sends and remote accesses that succeeded.", route...)
	sentBytes     = describe("sent_bytes_total", "Payload of the sends and remote accesses that succeeded.", route...)
	received      = describe("received_messages_total", "Messages that arrived.", route...)
	receivedBytes = describe("received_bytes_total", "Payload of the messages that arrived.", route...)
	fallbacks     = describe("fallbacks_total", "Times that a transport could not serve, so that data took a slower way.", "transport", "reason")
)

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, m := range scalars {
		out <- m.desc
	}
	for _, desc := range []*prometheus.Desc{sent, sentBytes, received, receivedBytes, fallbacks} {
		out <- desc
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	s := c.worker.Stats()
	for _, m := range scalars {
		out <- prometheus.MustNewConstMetric(m.desc, m.kind, m.value(&s))
	}
	count := func(desc *prometheus.Desc, n uint64, labels ...string) {
		m, err := prometheus.NewConstMetric(desc, prometheus.CounterValue, float64(n), labels...)
		if err != nil { // a third party's transport gave a reason that is not text
			m = prometheus.NewInvalidMetric(desc, err)
		}
		out <- m
	}
	for _, t := range s.Sent {
		count(sent, t.Count, t.Op, t.Transport, t.Protocol)
		count(sentBytes, t.Bytes, t.Op, t.Transport, t.Protocol)
	}
	for _, t := range s.Received {
		count(received, t.Count, t.Op, t.Transport, t.Protocol)
		count(receivedBytes, t.Bytes, t.Op, t.Transport, t.Protocol)
	}
	for _, f := range s.Fallbacks {
		count(fallbacks, f.Count, f.Transport, f.Reason)
	}
}
