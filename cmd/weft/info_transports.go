package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/cure"
	"github.com/weft/weft/internal/inventory"
	"github.com/weft/weft/internal/peermem"
	"github.com/weft/weft/internal/setting"
	"github.com/weft/weft/transports/shm"
	"github.com/weft/weft/ucp"
	"github.com/weft/weft/uct"
)

// infoTransport is one that can carry data.
type infoTransport struct {
	Name    string       `json:"name"`
	Cost    infoCost     `json:"cost"`
	Detail  string       `json:"detail,omitempty"`
	Devices []infoDevice `json:"devices,omitempty"`
	AM      infoLimits   `json:"am"`
	Put     infoLimits   `json:"put"`
	Get     infoLimits   `json:"get"`
	Tag     infoLimits   `json:"tag"`
	Atomics infoSupport  `json:"atomics"`
	MaxIov  int          `json:"max_iov"`
}

type infoDevice struct {
	Name   string   `json:"name"`
	Cost   infoCost `json:"cost"`
	Detail string   `json:"detail"`
}

type infoCost struct {
	Latency   int64   `json:"latency_ns"`
	Overhead  int64   `json:"overhead_ns"`
	Bandwidth float64 `json:"bytes_per_second"`
}

func newInfoCost(c uct.Cost) infoCost {
	return infoCost{c.Latency.Nanoseconds(), c.Overhead.Nanoseconds(), c.Bandwidth}
}

// infoSupport says whether the transport's own table has an operation.
type infoSupport string

const (
	infoNative   infoSupport = "native"
	infoEmulated infoSupport = "emulated"
	infoUntold   infoSupport = "unknown" // no endpoint could be made to ask
)

// infoLimits is uct.Limits, where zero is a layout that is emulated.
type infoLimits struct {
	Support infoSupport `json:"support"`
	Short   int         `json:"max_short,omitempty"`
	Bcopy   int         `json:"max_bcopy,omitempty"`
	Zcopy   int         `json:"max_zcopy,omitempty"`
}

func newInfoLimits(l uct.Limits) infoLimits {
	if l == (uct.Limits{}) {
		return infoLimits{Support: infoEmulated}
	}
	return infoLimits{infoNative, l.Short, l.Bcopy, l.Zcopy}
}

func (r *infoReport) addTransports(ctx context.Context) {
	r.Transports, r.PassedOver = []infoTransport{}, []infoSkip{}
	allow := newInfoList(setting.Transports)
	for _, t := range ucp.DefaultTransports() {
		if !allow.Picks(t.Name) {
			r.PassedOver = append(r.PassedOver, newInfoSkip(t.Name, "", allow.refusal()))
		} else if row, usable := r.survey(t); usable {
			if t.Name == shm.Transport().Name {
				row.Detail = r.singleCopy(ctx, t.Name)
			}
			r.Transports = append(r.Transports, row)
		}
	}
}

// survey opens t as a worker does, and notes what is passed over.
func (r *infoReport) survey(t uct.Transport) (row infoTransport, usable bool) {
	var found []inventory.Device
	allow := newInfoList(setting.Devices)
	ops, err := uct.Open(t, uct.Params{UseDevice: allow.Picks, Logger: inventory.Collect(&found)})
	if err == nil {
		attr := ops.Query()
		row = infoTransport{
			Name: t.Name, Cost: newInfoCost(attr.Cost), MaxIov: attr.MaxIov,
			AM: newInfoLimits(attr.AM), Put: newInfoLimits(attr.Put), Get: newInfoLimits(attr.Get), Tag: newInfoLimits(attr.Tag),
		}
		row.Atomics, err = infoTryEndpoint(ops)
		err = errors.Join(err, ops.Close())
	}
	// Where every device has been refused, their reasons are the transport's.
	noneLeft := len(found) > 0 && !slices.ContainsFunc(found, func(d inventory.Device) bool { return d.Err == nil })
	if _, malformed := errors.AsType[*setting.Error](err); malformed {
		err = cure.With(err, "correct the setting, or unset it")
	}
	if err != nil && !noneLeft {
		r.PassedOver = append(r.PassedOver, newInfoSkip(t.Name, "", err))
	}
	for _, d := range found {
		if errors.Is(d.Err, inventory.ErrExcluded) {
			d.Err = allow.refusal()
		}
		if d.Err != nil {
			r.PassedOver = append(r.PassedOver, newInfoSkip(t.Name, d.Name, d.Err))
		} else {
			row.Devices = append(row.Devices, infoDevice{infoText(d.Name), newInfoCost(d.Cost), d.Detail})
		}
	}
	return row, err == nil && !noneLeft
}

// infoTryEndpoint makes an endpoint from ops to itself, which closes with ops. Only its table
// tells of atomics, and only making it shows what a sandbox forbids. Nothing leaves the host.
func infoTryEndpoint(ops uct.IfaceOps) (atomics infoSupport, err error) {
	up := uct.Upcalls{Receive: func(am.ID, uint64, []byte) bool { return true }, Fail: func(error) {}}
	var ep uct.EndpointOps
	if ops.Listen != nil { // its Address would listen on every device
		loopback := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), 0)
		l, listenErr := ops.Listen(loopback, func(uct.EndpointOps) uct.Upcalls { return up })
		if listenErr != nil {
			return infoUntold, nil // the other devices may still do
		}
		ep, err = ops.Dial(l.Addr.String(), up)
	} else if address, addressErr := ops.Address(); addressErr != nil {
		err = addressErr
	} else if ops.NewEndpoint != nil { // it sends nothing
		ep, err = ops.NewEndpoint(up)
	} else {
		ep, err = ops.Connect(address, up)
	}
	switch {
	case err != nil:
		return infoUntold, err
	case ep.AtomicFetch == nil || ops.Query().DeviceAtomics:
		return infoEmulated, nil
	}
	return infoNative, nil
}

// singleCopy returns how shm moves large messages, and notes why if that takes two copies.
func (r *infoReport) singleCopy(ctx context.Context, transport string) string {
	var forbidden, err error
	if when, _ := setting.ShmSingleCopy.Get(); when == setting.Never {
		forbidden = cure.With(fmt.Errorf("not allowed by %v", setting.ShmSingleCopy.Origin("")),
			"unset that, unless a seccomp filter kills for the call")
	} else {
		forbidden, err = peermem.Probe(ctx, "info", "--"+infoProbeFlag)
	}
	switch {
	case err != nil:
		return "could not try process_vm_readv: " + infoText(err.Error())
	case forbidden == nil:
		return "single copy by process_vm_readv"
	}
	skip := newInfoSkip(transport, "", forbidden)
	skip.Feature = "process_vm_readv"
	r.PassedOver = append(r.PassedOver, skip)
	return "no single copy"
}
