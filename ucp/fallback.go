package ucp

import (
	"cmp"
	"errors"
	"slices"

	"github.com/weft/weft/uct"
)

// Fallback counts the times that a transport could not serve, so that data took a slower way.
type Fallback struct {
	Transport string
	// Reason is one of a few words, fit for a metric's label. For an endpoint that went without a
	// transport that it would have preferred, it is "unavailable" on this host, "not-allowed",
	// "no-tls", "not-offered" by the peer, "unreachable", "failed" in the handshake or, at the
	// listener, "dialer"; [Endpoint.Plan] has the details. "emulated" counts attached regions that
	// are reached by messages although the transport can reach others itself. The transport
	// names the rest: see [uct.Params.Fallback].
	Reason string
	Count  uint64
}

type fallbackReason string

const (
	unavailable fallbackReason = "unavailable"
	notAllowed  fallbackReason = "not-allowed"
	noTLS       fallbackReason = "no-tls"
	notOffered  fallbackReason = "not-offered"
	unreachable fallbackReason = "unreachable"
	failed      fallbackReason = "failed"
	atTheDialer fallbackReason = "dialer"
	emulated    fallbackReason = "emulated"
	slower      fallbackReason = "" // a choice, and no fall-back
)

// because classifies a Skipped's Reason. One that is not classified has failed.
func (r fallbackReason) because(err error) error { return &skipError{r, err} }

type skipError struct {
	reason fallbackReason
	error
}

func (e *skipError) Unwrap() error { return e.error }

type fallbackKey struct {
	transport string
	reason    fallbackReason
}

type fallbacks map[fallbackKey]uint64

func (w *Worker) countFallback(transport string, reason fallbackReason) {
	for h := range w.lineage {
		if h.fallbacks == nil {
			h.fallbacks = make(fallbacks)
		}
		h.fallbacks[fallbackKey{transport, reason}]++
	}
}

func (f fallbacks) report() (all []Fallback) {
	for key, n := range f {
		all = append(all, Fallback{key.transport, string(key.reason), n})
	}
	slices.SortFunc(all, func(a, b Fallback) int {
		return cmp.Or(cmp.Compare(a.Transport, b.Transport), cmp.Compare(a.Reason, b.Reason))
	})
	return all
}

// countFallbacks counts those of a new endpoint's skips that cost it something. Several devices
// of one transport that are skipped for one reason count once.
func (e *Endpoint) countFallbacks() {
	var counted []fallbackKey
	for _, s := range e.skipped {
		reason := failed
		if classified, ok := errors.AsType[*skipError](s.Reason); ok {
			reason = classified.reason
		}
		costly := reason == failed || reason != slower && !reachesOnlyItself(s.Transport) && e.worker.prefers(s.Transport, e.lane.resource)
		if key := (fallbackKey{s.Transport, reason}); costly && !slices.Contains(counted, key) {
			counted = append(counted, key)
			e.worker.countFallback(s.Transport, reason)
		}
	}
}

// prefers reports whether the named transport is a candidate, and no worse than chosen. One that
// is not open has no cost, and goes by its place among the candidates. The name may be a peer's word.
func (w *Worker) prefers(name string, chosen *resource) bool {
	if k := slices.IndexFunc(w.resources, func(r *resource) bool { return r.name == name }); k >= 0 {
		return k <= slices.Index(w.resources, chosen)
	}
	place := func(name string) int {
		return slices.IndexFunc(w.cfg.transports, func(t uct.Transport) bool { return t.Name == name })
	}
	return place(name) >= 0 && place(name) < place(chosen.name)
}
