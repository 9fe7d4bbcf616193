package rc

import (
	"errors"
	"fmt"

	"github.com/weft/weft/transports/rc/internal/verbs"
	"github.com/weft/weft/uct"
)

// device is what an interface has of one RDMA device.
type device struct {
	*verbs.Device
	iface *iface

	// No memory in local has remote rights. Only peers that have shown a key get a
	// queue pair in exposed, and only attached regions are there.
	local, exposed *verbs.PD
	landmark       slab // in exposed: what a peer reads to learn that its writes have landed

	inline, pieces int   // the most bytes that a request carries itself, and pieces that it names
	reads          uint8 // that may be outstanding on a queue pair

	registrations map[*uct.Region]*registration
	notices       uint64 // taken from the completion channel, plus one
	channel       watcher
	events        watcher
	broken        error
}

// maxReads is where current devices stop gaining.
const maxReads = 16

// prepare tries out all that connections will need, so that a device that lacks
// something is passed over now, with the reason.
func (d *device) prepare() (err error) {
	a := &d.Attr
	if a.MaxCQE < groupCompletions || a.MaxWR < sendDepth || min(a.ServedReads, a.StartedReads) < 1 {
		return fmt.Errorf("its queues are too small: %d completions, %d requests, %d reads", a.MaxCQE, a.MaxWR, a.StartedReads)
	}
	d.pieces, d.reads = int(min(a.MaxSGE, a.MaxReadSGE, verbs.MaxPieces)), uint8(min(a.ServedReads, a.StartedReads, maxReads))
	d.registrations, d.notices = make(map[*uct.Region]*registration), 1
	if d.local, err = d.NewPD(); err != nil {
		return err
	}
	if lockLimit() < minLocked {
		trial, err := newSlab(d.local, minLocked, verbs.LocalWrite)
		if err = errors.Join(err, trial.free()); err != nil {
			return err
		}
	}
	cq, err := d.NewCQ(1)
	if err != nil {
		return blameLimit(err, minLocked)
	}
	return errors.Join(d.tryQueuePairs(cq), cq.Close())
}

func (d *device) tryQueuePairs(cq *verbs.CQ) error {
	try := func(kind verbs.QPKind, c verbs.Capacity) (inline int, err error) {
		qp, err := d.local.NewQP(kind, cq, nil, c)
		if err != nil {
			return 0, blameLimit(err, minLocked)
		}
		return qp.Inline, qp.Close()
	}
	if err := d.findInline(func(c verbs.Capacity) (int, error) { return try(verbs.Reliable, c) }); err != nil {
		return fmt.Errorf("it gives no reliable-connection queue pair: %w", err)
	}
	if _, err := try(verbs.Datagram, verbs.Capacity{Sends: 1, Receives: 1, SendSGE: 1, RecvSGE: 1}); err != nil {
		return fmt.Errorf("it gives no datagram queue pair: %w", err)
	}
	return nil
}

// findInline sets the inline limit, which no query gives. A device that is asked for
// too much either refuses or grants less.
func (d *device) findInline(try func(verbs.Capacity) (granted int, err error)) (err error) {
	for _, d.inline = range [...]int{220, 96, 48, 0} { // 220 fills four cache lines on mlx5
		var granted int
		if granted, err = try(d.capacity(1)); err == nil {
			d.inline = min(d.inline, granted)
			break
		}
	}
	return err
}

// capacity is that of a queue pair that sends, and has so many receives of its own.
func (d *device) capacity(receives int) verbs.Capacity {
	return verbs.Capacity{Sends: sendDepth, SendSGE: uint32(d.pieces), Inline: uint32(d.inline), Receives: uint32(receives), RecvSGE: 1}
}

func (d *device) watch() error {
	d.channel.ready = func() int {
		for d.ClearChannel() {
			d.notices++
		}
		return 0
	}
	d.events.ready = func() int {
		if err := d.NextEvent(); err != nil {
			d.fail(err)
		}
		return 0
	}
	sources := d.iface.sources
	return errors.Join(sources.Watch(d.ChannelFD(), &d.channel, false), sources.Watch(d.AsyncFD(), &d.events, false))
}

// arm has q's next completion wake the owner. armedAt spares that while q is still
// armed: a notice for any queue may have been q's.
func (d *device) arm(q *verbs.CQ, armedAt *uint64) {
	if *armedAt != d.notices && d.broken == nil {
		*armedAt = d.notices
		if err := q.Arm(); err != nil {
			d.fail(err)
		}
	}
}

// fail ends all use of d.
func (d *device) fail(cause error) {
	if d.broken != nil {
		return
	}
	d.broken = fmt.Errorf("device %s failed: %w", d.Name, cause)
	i := d.iface
	i.note("RDMA device failed", d.broken)
	i.sources.Forget(d.ChannelFD()) // those of a device that was removed stay readable
	i.sources.Forget(d.AsyncFD())
	for e := i.endpoints.Front(); e != nil; e = e.inIface.Next() {
		if e.group != nil && e.group.device == d {
			e.trouble(d.broken)
		}
	}
}

// close follows that of d's groups and doors.
func (d *device) close() error {
	for _, r := range d.registrations {
		r.end()
	}
	errs := []error{d.landmark.free()}
	for _, pd := range []*verbs.PD{d.local, d.exposed} {
		if pd != nil {
			errs = append(errs, pd.Close())
		}
	}
	return errors.Join(append(errs, d.Close())...)
}
