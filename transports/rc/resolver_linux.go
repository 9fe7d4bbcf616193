package rc

import (
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/label"
	"github.com/weft/weft/transports/rc/internal/verbs"
)

// maxResolving bounds the threads that wait for next hops to answer.
const maxResolving = 32

// neighbor is a resolved route to a peer's door.
type neighbor struct {
	ah    *verbs.AH
	door  uint32
	users int // the endpoint, and its datagrams on their way out
}

func (n *neighbor) release() {
	if n.users--; n.users == 0 {
		_ = n.ah.Close() // if it stays, closing its domain reports that
	}
}

// resolver resolves routes on goroutines of their own, since on Ethernet that waits for
// the next hop. The kernel then knows it, so connecting a queue pair does not wait.
type resolver struct {
	bell    int // an eventfd in the interface's set
	watcher watcher
	running sync.WaitGroup
	turns   chan struct{}
	pending int // lookups that take has not returned

	mu       sync.Mutex
	finished []lookup
}

// search is the resolving of one handshake's route. The first of its lookups to succeed ends it.
type search struct {
	endpoint *endpoint
	pd       *verbs.PD
	route    verbs.Route
	door     uint32
	running  int // lookups
	over     atomic.Bool
}

// A search starts further lookups at these ages of its handshake. The kernel gives
// each one second. It sleeps through all of that if the next hop answers before it has begun
// to listen, which the second lookup mends. If a packet is lost it asks again only when that
// time is up, and the third is still there to hear the answer.
const secondLookup, lastLookup = 2 * quickTick, 10 * quickTick

// lookup ends with a neighbor or an error, or with neither if its search was over in time.
type lookup struct {
	search   *search
	neighbor *neighbor
	err      error
}

func (r *resolver) open() (err error) {
	r.turns = make(chan struct{}, maxResolving)
	r.bell, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	return os.NewSyscallError("eventfd", err)
}

func (r *resolver) start(s *search) {
	s.running++
	r.pending++
	r.running.Go(func() {
		label.RC.Take()
		l := lookup{search: s}
		if r.turns <- struct{}{}; !s.over.Load() {
			var ah *verbs.AH
			if ah, l.err = s.pd.NewAH(s.route); l.err == nil {
				l.neighbor = &neighbor{ah: ah, door: s.door, users: 1}
			}
		}
		<-r.turns
		r.mu.Lock()
		r.finished = append(r.finished, l)
		r.mu.Unlock()
		r.ring()
	})
}

// ring wakes the interface's owner.
func (r *resolver) ring() { _, _ = unix.Write(r.bell, []byte{1, 0, 0, 0, 0, 0, 0, 0}) }

func (r *resolver) take() []lookup {
	var count [8]byte
	_, _ = unix.Read(r.bell, count[:]) // first, so that a later result rings again
	r.mu.Lock()
	defer r.mu.Unlock()
	finished := r.finished
	r.finished, r.pending = nil, r.pending-len(finished)
	return finished
}

// close follows the end of every search.
func (r *resolver) close() error {
	r.running.Wait()
	for _, result := range r.take() {
		if result.neighbor != nil {
			result.neighbor.release()
		}
	}
	return os.NewSyscallError("close", unix.Close(r.bell))
}
