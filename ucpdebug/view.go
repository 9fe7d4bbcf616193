package ucpdebug

import (
	"cmp"
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/weft/weft/ucp"
)

// The page stays readable, and small, however many endpoints there are.
const (
	maxEndpoints = 100
	maxWaiting   = 200
)

// view is what the template shows.
type view struct {
	Style     template.CSS
	ID        string
	Stats     ucp.Stats
	Filter    string
	Listeners []string

	Waiting       []waiting
	MoreWaiting   int
	Endpoints     []*endpoint
	MoreEndpoints int
}

type endpoint struct {
	ucp.EndpointSnapshot
	Anchor  int // zero if it is not shown
	Scope   string
	Subject string // of the peer's certificate
}

type waiting struct {
	ucp.Waiting
	Endpoint *endpoint // nil if it has none
	Scope    string
}

func newView(stats ucp.Stats, s ucp.Snapshot, filter string) *view {
	v := &view{Style: template.CSS(style), ID: s.ID, Stats: stats, Filter: strings.TrimSpace(filter)}
	v.add(s, "")

	slices.SortStableFunc(v.Endpoints, func(a, b *endpoint) int { return cmp.Compare(b.concern(), a.concern()) })
	v.Endpoints, v.MoreEndpoints = cut(v.Endpoints, maxEndpoints)
	for k, e := range v.Endpoints {
		e.Anchor = k + 1
	}
	// An idle server has a receive waiting for each peer, and those must not crowd out a stuck send.
	slices.SortStableFunc(v.Waiting, func(a, b waiting) int {
		return cmp.Or(cmp.Compare(concern(b.Waiting), concern(a.Waiting)), cmp.Compare(b.Age, a.Age))
	})
	for _, w := range v.Waiting[min(len(v.Waiting), maxWaiting):] {
		v.MoreWaiting += 1 + w.More
	}
	v.Waiting, _ = cut(v.Waiting, maxWaiting)
	return v
}

func cut[T any](all []T, most int) (shown []T, more int) {
	n := min(len(all), most)
	return all[:n], len(all) - n
}

// add takes in a worker or a scope. Scopes are named by their places: "2.1" is the first of the second.
func (v *view) add(s ucp.Snapshot, scope string) {
	for _, addr := range s.Listeners {
		v.Listeners = append(v.Listeners, addr.String())
	}
	for _, w := range fold(s.Waiting) {
		v.Waiting = append(v.Waiting, waiting{w, nil, scope})
	}
	for _, snapshot := range s.Endpoints {
		e := &endpoint{EndpointSnapshot: snapshot, Scope: scope}
		if tls := e.Peer.TLS; tls != nil && len(tls.PeerCertificates) > 0 {
			e.Subject = tls.PeerCertificates[0].Subject.String()
		}
		if !slices.ContainsFunc([]string{e.Peer.Addr.String(), e.Peer.ID, e.Subject}, func(s string) bool { return strings.Contains(s, v.Filter) }) {
			continue
		}
		v.Endpoints = append(v.Endpoints, e)
		for _, w := range fold(e.Waiting) {
			v.Waiting = append(v.Waiting, waiting{w, e, scope})
		}
	}
	for k, child := range s.Scopes {
		v.add(child, strings.TrimPrefix(fmt.Sprint(scope, ".", k+1), "."))
	}
}

// fold lets the oldest of a run of like operations stand for the rest.
func fold(all []ucp.Waiting) (folded []ucp.Waiting) {
	for k, w := range all {
		if p := all[max(k-1, 0)]; k > 0 && p.Op == w.Op && p.On == w.On && p.Size == w.Size && formatMatch(p.Match) == formatMatch(w.Match) {
			folded[len(folded)-1].More += 1 + w.More
		} else {
			folded = append(folded, w)
		}
	}
	return folded
}

// concern is 0 for an operation that waits as a matter of course, and otherwise 1.
func concern(w ucp.Waiting) int {
	if slices.Contains([]string{"recv", "probe", "accept", "wait"}, w.Op) {
		return 0
	}
	return 1
}

// concern ranks e by how likely it is to be what the reader is looking for.
func (e *endpoint) concern() time.Duration {
	var oldest time.Duration
	if e.Err != nil || !e.Accepted {
		oldest = 1
	}
	for _, w := range e.Waiting {
		oldest = max(oldest, time.Duration(concern(w))*(w.Age+1))
	}
	return oldest
}

// Trouble is e's state, unless that is plainly open.
func (e *endpoint) Trouble() string {
	switch {
	case e.Err != nil:
		return "ended"
	case !e.Accepted:
		return "not accepted"
	case e.Stats.Stalled > 0:
		return "stalled"
	}
	return ""
}

// Transports names those in e's plan.
func (e *endpoint) Transports() string {
	var names []string
	for _, r := range e.Plan.Routes {
		for _, name := range r.Transports {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return strings.Join(names, ", ")
}
