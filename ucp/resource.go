package ucp

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/weft/weft/internal/soft"
	"github.com/weft/weft/uct"
)

// resource is an opened transport.
type resource struct {
	name    string
	ops     uct.IfaceOps
	attr    uct.IfaceAttr
	spin    func() int // ProgressActive, or else Progress
	carries bool       // otherwise it serves only to meet at a host:port
	lanes   int
	soft    *soft.Iface // nil until a lane has an accessor
}

func (w *Worker) openResources() error {
	for _, t := range w.cfg.transports {
		if err := w.openResource(t); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(w.resources, func(r *resource) bool { return r.carries }) {
		return fmt.Errorf("no transport is left to carry data: %w", reasons(w.skipped))
	}
	slices.SortStableFunc(w.resources, func(a, b *resource) int {
		return cmp.Compare(a.attr.Cost.Latency+a.attr.Cost.Overhead, b.attr.Cost.Latency+b.attr.Cost.Overhead)
	})
	return w.checkDevices()
}

// openResource passes a transport over if this machine lacks it or it is of no use.
// Even one that is not allowed is opened, to see whether workers can meet on it.
func (w *Worker) openResource(t uct.Transport) error {
	r := &resource{name: t.Name, carries: w.cfg.allow.Picks(t.Name)}
	var err error
	r.ops, err = uct.Open(t, uct.Params{
		Accept:    func(ops uct.EndpointOps) uct.Upcalls { return w.admit(r, ops, nil) },
		Wake:      w.engine.Wake,
		UseDevice: w.cfg.devices.Picks,
		Memory:    &w.memory,
		ServerTLS: w.cfg.serverTLS,
		Logger:    w.cfg.log,
		Fallback:  func(reason string) { w.countFallback(t.Name, fallbackReason(reason)) },
	})
	switch {
	case !r.carries:
		w.skip(t.Name, notAllowed.because(fmt.Errorf("not allowed by %s", w.cfg.allow.source)))
	case errors.Is(err, errors.ErrUnsupported):
		w.skip(t.Name, unavailable.because(err))
	case err != nil:
		return err
	}
	if err != nil {
		return nil // it has been passed over
	}
	r.attr, r.spin = r.ops.Query(), r.ops.ProgressActive
	exposes := w.cfg.secure() && !r.attr.Local && !r.attr.TLS
	if exposes && r.carries {
		w.skip(t.Name, noTLS.because(errors.New("it cannot encrypt, and TLS is set")))
	}
	if exposes || !r.carries && r.ops.Dial == nil {
		return r.ops.Close()
	}
	if r.spin == nil {
		r.spin = r.ops.Progress
	}
	w.resources = append(w.resources, r)
	if r.ops.EventFD != nil {
		if err := w.engine.Watch(r.ops.EventFD()); err != nil {
			return fmt.Errorf("transport %s: %w", t.Name, err)
		}
	}
	return nil
}

func (w *Worker) skip(transport string, reason error) {
	w.cfg.log.Debug("transport passed over", zap.String("transport", transport), zap.Error(reason))
	w.skipped = append(w.skipped, Skipped{Transport: transport, Reason: reason})
}

// checkDevices refuses a list that names none of this host's devices. One that
// names others too may be meant for hosts of several kinds.
func (w *Worker) checkDevices() error {
	var known []string
	for _, r := range w.resources {
		known = append(known, r.attr.Devices...)
	}
	if f := w.cfg.devices; len(known) > 0 && !f.Except && !slices.ContainsFunc(known, f.Picks) {
		return fmt.Errorf("%s: no such device; there are %s", f.source, strings.Join(known, ", "))
	}
	return nil
}

// meetingPlace returns the resource that takes socket addresses.
func (w *Worker) meetingPlace() (*resource, error) {
	for _, r := range w.resources {
		if r.ops.Dial != nil {
			return r, nil
		}
	}
	return nil, fmt.Errorf("none of Config.Transports takes a host:port, so use a ticket: %w", errors.ErrUnsupported)
}

func (w *Worker) carriesOnSockets() bool {
	r, err := w.meetingPlace()
	return err == nil && r.carries
}

func (w *Worker) closeResources() error {
	var errs []error
	for _, r := range w.resources {
		errs = append(errs, r.ops.Close())
	}
	w.resources, w.emulating = nil, nil
	return errors.Join(errs...)
}
