package report

import (
	"math"

	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/internal/perf/perftest"
)

// Document is what --json prints. Its fields are promised: add to them, and change none.
type Document struct {
	Results     []Entry       `json:"results"`
	Unavailable []Unavailable `json:"unavailable"`
}

// Unavailable is a transport that an overview has left out.
type Unavailable struct {
	Transport string `json:"transport"`
	Reason    string `json:"reason"`
}

// Entry is one test at one size.
type Entry struct {
	Test        string         `json:"test"`
	Layer       perftest.Layer `json:"layer"`
	Size        int            `json:"size"`
	Threads     int            `json:"threads"`
	Outstanding int            `json:"outstanding"`
	Layout      perf.Layout    `json:"layout"`
	Wait        perf.Wait      `json:"wait"`
	Verified    bool           `json:"verified"`

	Transports []string `json:"transports"`
	Protocol   string   `json:"protocol"`

	Iterations        int     `json:"iterations"`
	Seconds           float64 `json:"seconds"`
	Latency           Latency `json:"latency_ns"`
	MessagesPerSecond float64 `json:"messages_per_second"`
	BytesPerSecond    float64 `json:"bytes_per_second"`
}

// Latency is in nanoseconds.
type Latency struct {
	Mean float64 `json:"mean"`
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p99_9"`
	Max  float64 `json:"max"`
}

// NewDocument has lists that are empty, never null.
func NewDocument(j perftest.Job, results []perftest.Result, unavailable []Unavailable) Document {
	d := Document{Results: []Entry{}, Unavailable: append([]Unavailable{}, unavailable...)}
	hundredths := func(v float64) float64 { return math.Round(v*100) / 100 }
	ns := func(seconds float64) float64 { return hundredths(seconds * 1e9) }
	for _, r := range results {
		p := r.Percentiles
		d.Results = append(d.Results, Entry{
			Test: r.Test.Name, Layer: r.Test.Layer, Size: r.Size, Threads: j.Threads, Outstanding: j.Manner.InFlight(r.Test.Pattern.Shape()),
			Layout: j.Manner.Send, Wait: j.Manner.Wait, Verified: j.Manner.Verify,
			Transports: r.Route.Transports, Protocol: r.Route.Protocol,
			Iterations: r.Iterations, Seconds: r.Elapsed.Seconds(),
			Latency:           Latency{ns(r.Overall.Latency), ns(p.P50), ns(p.P90), ns(p.P99), ns(p.P999), ns(p.Max)},
			MessagesPerSecond: hundredths(r.Overall.Rate), BytesPerSecond: hundredths(r.Bandwidth(r.Overall)),
		})
	}
	return d
}
