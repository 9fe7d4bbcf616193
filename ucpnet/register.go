package ucpnet

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"

	"github.com/weft/weft/internal/label"
)

// plainServers are those in the named networks that have turned out to have no fast path. Only
// the first dial to one waits for its beacon. Later ones go by TCP at once, and ask again in the
// background.
var plainServers register

// beaconPatience is that wait, if a firewall drops the question or the host's refusal of it.
var beaconPatience = 100 * time.Millisecond

const (
	// A server is asked again after a pause: a longer one if its fast path was slow to fail.
	afterSilence = 2 * time.Second
	afterFailure = time.Minute
	maxEntries   = 4096
)

type register struct {
	mu      sync.Mutex
	entries map[netip.AddrPort]entry
}

type entry struct {
	reason   error
	askAgain time.Time
}

var errSilent = errors.New("the server has not answered the question for its fast path, which goes by UDP")

// ask is askBeacon, without a wait for a server that is known to be plain.
func (r *register) ask(ctx context.Context, to netip.AddrPort) (uint16, error) {
	r.mu.Lock()
	known, plain := r.entries[to]
	due := plain && time.Now().After(known.askAgain)
	if due {
		r.entries[to] = entry{known.reason, time.Now().Add(afterSilence)}
	}
	r.mu.Unlock()
	if plain && !due {
		return 0, known.reason
	}

	type result struct {
		port uint16
		err  error
	}
	answered, gaveUp := make(chan result), make(chan struct{})
	defer close(gaveUp)
	go func() {
		label.UCPNet.Take()
		port, err := askBeacon(to)
		select {
		case answered <- result{port, err}:
		case <-gaveUp:
			if err == nil {
				r.forget(to)
			}
		}
	}()
	if plain {
		return 0, known.reason
	}
	got := result{err: errSilent}
	select {
	case got = <-answered:
	case <-time.After(beaconPatience):
	case <-ctx.Done():
	}
	if got.err != nil {
		r.note(to, got.err, afterSilence)
	}
	return got.port, got.err
}

func (r *register) note(to netip.AddrPort, reason error, pause time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entries == nil || len(r.entries) >= maxEntries {
		r.entries = make(map[netip.AddrPort]entry)
	}
	r.entries[to] = entry{reason, time.Now().Add(pause)}
}

func (r *register) forget(servers ...netip.AddrPort) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, to := range servers {
		delete(r.entries, to)
	}
}
