package shm

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weft/weft/internal/epoll"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/ring"
	"github.com/weft/weft/internal/setting"
	"github.com/weft/weft/uct"
)

const (
	maxBcopy = 64 << 10
	maxZcopy = 4 << 20 // bounds how long one call copies
	maxIov   = 16

	// coolAfter is the number of Progress calls without a message after which an
	// endpoint is no longer polled, and its peer has to ring.
	coolAfter = 32
)

// watcher is what to do when a socket is readable. It returns the events handled.
type watcher struct{ ready func() int }

type iface struct {
	params     uct.Params
	dir        directory
	singleCopy setting.SingleCopy
	sockets    *epoll.Set[watcher]
	door       *door // nil until Address is called

	endpoints list.List[endpoint]
	active    []*endpoint // those whose rings are polled
	polling   bool        // an up-call may be looking at a segment
	closing   []*endpoint // closed while polling, and still mapped
	closed    bool

	scratch []byte // for putBcopy
	inlet   inlet
	janitor janitor
	sweeper sweeper
}

func newIface(p uct.Params) (*iface, error) {
	singleCopy, err := setting.ShmSingleCopy.Get()
	if err != nil {
		return nil, fmt.Errorf("shm: %w", err)
	}
	dir, err := openDirectory()
	if err != nil {
		return nil, err
	}
	sockets, err := epoll.New[watcher]()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("shm: %w", err), dir.close())
	}
	return &iface{params: p, dir: dir, singleCopy: singleCopy, sockets: sockets}, nil
}

func open(p uct.Params) (uct.IfaceOps, error) {
	i, err := newIface(p)
	if err != nil {
		return uct.IfaceOps{}, err
	}
	return uct.IfaceOps{
		Query:          query,
		Address:        i.address,
		Reachable:      i.reachable,
		Connect:        i.connect,
		Progress:       i.progress,
		ProgressActive: i.progressActive(),
		Arm:            i.arm,
		EventFD:        i.sockets.FD,
		Close:          i.close,
	}, nil
}

func query() uct.IfaceAttr {
	return uct.IfaceAttr{
		AM:        uct.Limits{Short: ring.MaxPayload, Bcopy: maxBcopy, Zcopy: ring.MaxPayload},
		Put:       uct.Limits{Short: maxBcopy, Bcopy: maxBcopy, Zcopy: maxZcopy},
		Get:       uct.Limits{Short: maxBcopy, Bcopy: maxBcopy, Zcopy: maxZcopy},
		Immediate: true,
		Local:     true,
		MaxIov:    maxIov,
		Cost:      uct.Cost{Latency: 100 * time.Nanosecond, Overhead: 300 * time.Nanosecond, Bandwidth: 20e9},
	}
}

// progressActive returns a closure, which saves the spin a method value's call.
// Nothing would be inlined into it if this function were inlined itself.
//
//go:noinline
func (i *iface) progressActive() func() int {
	return func() (n int) {
		for _, e := range i.active {
			if e.out.Lending() {
				// Its owner may be about to post the receive for an answer that is there already.
				i.polling = true
				if ended := e.out.Collect(); ended > 0 {
					n += ended
					e.allowPull()
					continue
				}
			}
			if e.in.Due() || e.in.Owes() {
				i.polling = true
				n += e.in.Poll()
			}
			if e.starved {
				i.polling = true
				n += e.offerRoom()
			}
		}
		i.donePolling()
		return n
	}
}

func (i *iface) progress() int {
	i.polling = true
	n := i.sockets.Poll(func(w *watcher) int { return w.ready() })
	for _, e := range i.active {
		if e.out.Lending() {
			n += e.out.Collect()
		}
		if e.in.Ready() || e.in.Owes() {
			n += e.in.Poll()
		}
		if e.starved {
			n += e.offerRoom()
		}
	}
	i.donePolling()
	if i.door != nil {
		i.door.tidy()
	}
	i.active = slices.DeleteFunc(i.active, (*endpoint).cool)
	if len(i.active) == 1 {
		i.active[0].allowPull()
	}
	if i.sweeper.due.Load() {
		i.sweep()
	}
	return n
}

func (i *iface) donePolling() {
	i.polling = false
	if len(i.closing) > 0 {
		i.release()
	}
}

// release unmaps the closed endpoints.
func (i *iface) release() {
	i.active = slices.DeleteFunc(i.active, func(e *endpoint) bool { return e.closed })
	for _, e := range i.closing {
		e.dropSegment()
	}
	i.closing = nil
}

// arm need not look at the endpoints that are not active: they are armed already.
func (i *iface) arm() error {
	for _, e := range i.active {
		// The end of a release wakes the owner.
		if !e.arm() && (!e.releasing() || e.in.Ready() || e.out.Lending()) {
			return uct.ErrBusy
		}
	}
	return nil
}

func (i *iface) close() error {
	if i.closed {
		return nil
	}
	i.closed = true
	var errs []error
	if i.door != nil {
		errs = append(errs, i.door.close())
	}
	for e := i.endpoints.Front(); e != nil; e = i.endpoints.Front() {
		e.close()
	}
	i.sweeper.stop()
	i.janitor.wait()
	return errors.Join(append(errs, i.sockets.Close(), i.dir.close())...)
}
