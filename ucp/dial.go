package ucp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/weft/weft/internal/ticket"
	"github.com/weft/weft/uct"
)

// routePatience is how long a dial waits for an answer on one transport while it
// has another to try, and the least that it waits on the last.
const routePatience = 5 * time.Second

// Dial connects to a host:port or a ticket, then moves to the best transports that
// reach that peer. Each Dial makes a new endpoint; ctx covers the dial alone. A peer
// that does not answer within PeerTimeout, or five seconds if that is longer, is
// unreachable.
func (w *Worker) Dial(ctx context.Context, addr string) (*Endpoint, error) {
	return w.DialWith(ctx, addr, DialOptions{})
}

// DialWith is Dial with options.
func (w *Worker) DialWith(ctx context.Context, addr string, o DialOptions) (*Endpoint, error) {
	if err := ctx.Err(); err != nil {
		return nil, opError("dial", nil, err)
	}
	if len(o.Payload) > MaxPayload {
		return nil, opError("dial", nil, fmt.Errorf("%w: a payload of %d bytes, where %d are allowed", ErrTooLarge, len(o.Payload), MaxPayload))
	}
	d := &dial{worker: w, skipped: slices.Clone(w.skipped), payload: slices.Clone(o.Payload)}
	err := d.parse(addr)
	if err == nil {
		d.tls, err = w.cfg.towards(d.hostport, d.ticket)
	}
	if err != nil {
		return nil, opError("dial", nil, err)
	}
	w.engine.Lock()
	defer w.engine.Unlock()
	e, err := d.run(ctx)
	switch {
	case err == nil:
		e.join()
		return e, nil
	case w.closed:
		err = net.ErrClosed
	case ctx.Err() != nil:
		err = ctx.Err()
	case !errors.Is(err, ErrRejected):
		err = fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	w.cfg.log.Info("dial failed", zap.String("peer", cmp.Or(d.hostport, "a ticket")), zap.Error(err))
	return nil, opError("dial", nil, err)
}

// dial is one call of Dial.
type dial struct {
	worker      *Worker
	hostport    string // empty for a ticket
	ticket      ticket.Ticket
	tls         *tls.Config // nil without TLS
	meeting     *attempt    // at the host:port
	meetingTook time.Duration
	met         uct.EndpointAttr
	skipped     []Skipped
	payload     []byte
}

func (d *dial) parse(addr string) (err error) {
	if ticket.Resembles(addr) {
		d.ticket, err = ticket.Parse(addr)
		return err
	}
	port, err := portOf(addr)
	if err == nil && port == "" {
		err = &net.AddrError{Err: "missing port in address", Addr: addr}
	}
	if err != nil {
		return fmt.Errorf("neither a host:port nor a ticket: %w", discreet(addr, err))
	}
	d.hostport = addr
	return nil
}

// patience is how long the dial waits when it has nothing else to try.
func (d *dial) patience() time.Duration {
	if timeout := d.worker.cfg.timeout; timeout > 0 {
		return max(timeout, routePatience)
	}
	return 0
}

func (d *dial) run(ctx context.Context) (*Endpoint, error) {
	if d.hostport != "" {
		if err := d.meet(ctx); err != nil {
			return nil, err
		}
		defer func() {
			if d.meeting.lane.endpoint == nil {
				d.meeting.fail(nil)
			}
		}()
	}
	candidates := d.candidates()
	for k, c := range candidates {
		patience := routePatience
		if k == len(candidates)-1 {
			patience = d.patience()
		}
		e, err := d.try(ctx, candidates[k:], patience)
		if err == nil || ctx.Err() != nil || errors.Is(err, ErrRejected) {
			return e, err
		}
		d.skipped = addSkip(d.skipped, Skipped{Transport: c.resource.name, Reason: err})
	}
	return nil, reasons(d.skipped)
}

// meet greets the listener at the host:port, and gets a ticket from it.
func (d *dial) meet(ctx context.Context) error {
	r, err := d.worker.meetingPlace()
	if err != nil {
		return err
	}
	start := time.Now()
	d.meeting, err = d.greet(ctx, r, d.patience(), func(up uct.Upcalls) (uct.EndpointOps, error) {
		return r.ops.Dial(d.hostport, up)
	})
	if err != nil {
		return err
	}
	d.met, d.meetingTook = d.meeting.lane.attr(), time.Since(start)
	if d.ticket, err = ticket.FromBytes(d.meeting.welcome.Ticket); err != nil {
		d.meeting.fail(err)
		return fmt.Errorf("the listener's welcome: %w", err)
	}
	return nil
}

// candidate is a way to reach the peer.
type candidate struct {
	resource *resource
	address  []byte // nil for the connection on which the workers met
}

var errNotOffered = notOffered.because(errors.New("the peer does not offer it"))

// candidates returns the transports that are worth trying, the best first, and
// notes why the others are not.
func (d *dial) candidates() []candidate {
	var found []candidate
	for _, r := range d.worker.resources {
		if !r.carries {
			continue
		}
		if m := d.meeting; m != nil && m.lane.resource == r {
			err := m.barred()
			if err == nil {
				found = append(found, candidate{resource: r})
				continue
			}
			if d.met.Device != "" {
				d.skipped = addSkip(d.skipped, Skipped{Transport: r.name, Device: d.met.Device, Reason: err})
			}
		}
		err, address := errNotOffered, d.addressOn(r)
		if address != nil {
			if err = r.ops.Reachable(address); err != nil {
				err = unreachable.because(err)
			}
		}
		if err == nil {
			found = append(found, candidate{r, address})
		} else {
			d.skipped = addSkip(d.skipped, Skipped{Transport: r.name, Reason: err})
		}
	}
	return found
}

// addressOn returns the ticket's address for a transport, or nil.
func (d *dial) addressOn(r *resource) []byte {
	for _, route := range d.ticket.Routes {
		if route.Transport == r.name {
			return route.Address
		}
	}
	return nil
}

// try makes an endpoint whose first lane is on the first of the candidates.
func (d *dial) try(ctx context.Context, candidates []candidate, patience time.Duration) (*Endpoint, error) {
	a, c, start := d.meeting, candidates[0], time.Now()
	if c.address != nil {
		var err error
		a, err = d.greet(ctx, c.resource, patience, func(up uct.Upcalls) (uct.EndpointOps, error) {
			return c.resource.ops.Connect(c.address, up)
		})
		if err == nil {
			d.vet(a)
		}
	}
	if a.err != nil {
		return nil, a.err
	}
	if a.met = d.met; d.meeting == nil {
		a.met = a.lane.attr()
	}
	a.skipped, a.payload = slices.Clone(d.skipped), d.payload
	d.addRails(ctx, a, candidates, max(time.Since(start), d.meetingTook))
	// Once the listener has the Confirm it may have made its endpoint, so it is too
	// late to hurry on to another transport.
	return a.confirm(ctx, d.ticket, d.patience())
}

// vet fails an attempt by ticket, unless its peer has proved to be the ticket's listener.
func (d *dial) vet(a *attempt) {
	err := a.barred()
	if !d.ticket.Proves(a.welcome.Proof, ticket.Listener, a.nonce, a.welcome.Nonce) {
		err = errors.New("the worker that answered does not know the ticket's secret")
	}
	if err != nil {
		a.fail(err)
	}
}
