package rc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/weft/weft/internal/cure"
	"github.com/weft/weft/internal/inventory"
	"github.com/weft/weft/transports/rc/internal/verbs"
	"github.com/weft/weft/uct"
)

// port is an active port that may carry data.
type port struct {
	device *device
	name   string
	number uint8
	attr   verbs.PortAttr
	door   *door // nil until it is needed
}

// discover opens the devices that have a usable port. If there is none, its error
// says what is wrong with each.
func (i *iface) discover() error {
	opened, unusable, err := verbs.OpenDevices()
	if err != nil {
		return err
	}
	for _, v := range opened {
		d := &device{Device: v, iface: i}
		ports, others := d.usablePorts()
		if unusable = append(unusable, others...); len(ports) > 0 {
			if err := d.prepare(); err != nil {
				unusable, ports = append(unusable, inventory.Device{Name: d.Name, Err: err}), nil
			}
		}
		if len(ports) == 0 {
			i.note("device did not close", d.close())
			continue
		}
		i.devices, i.ports = append(i.devices, d), append(i.ports, ports...)
	}
	slices.SortStableFunc(i.ports, func(a, b *port) int { return cmp.Compare(b.cost().Bandwidth, a.cost().Bandwidth) })
	inventory.Report(i.params.Logger, zap.InfoLevel, name, func() (found []inventory.Device) {
		for _, p := range i.ports {
			found = append(found, p.describe())
		}
		return append(found, unusable...)
	})
	switch {
	case len(i.ports) > 0:
		return nil
	case len(unusable) == 0:
		return noDevice()
	}
	var reasons reasonList
	for _, d := range unusable {
		reasons = append(reasons, fmt.Errorf("%s: %w", d.Name, d.Err))
	}
	return reasons
}

func (d *device) usablePorts() (ports []*port, unusable []inventory.Device) {
	for k := range d.Attr.Ports {
		p := &port{device: d, name: fmt.Sprintf("%s:%d", d.Name, k+1), number: k + 1}
		d.iface.portNames = append(d.iface.portNames, p.name)
		if err := p.check(); err != nil {
			unusable = append(unusable, inventory.Device{Name: p.name, Err: err})
		} else {
			ports = append(ports, p)
		}
	}
	return ports, unusable
}

func (p *port) check() error {
	i := p.device.iface
	if !i.params.UseDevice(p.name) {
		return inventory.ErrExcluded
	}
	_, err := p.survey()
	if err == nil && i.settings.pkeyIndex >= int(p.attr.PKeys) {
		return cure.With(fmt.Errorf("WEFT_RC_PKEY_INDEX is %d, and the port has %d partition keys", i.settings.pkeyIndex, p.attr.PKeys),
			"lower it, or unset it")
	}
	return err
}

// survey reads p's attributes again, since addresses and links come and go, and
// returns the GIDs that it may use.
func (p *port) survey() ([]verbs.GIDEntry, error) {
	d, s := p.device, &p.device.iface.settings
	attr, err := d.Port(p.number)
	if err != nil {
		return nil, err
	}
	if attr.State != verbs.PortActive {
		return nil, notActive(attr.State)
	}
	p.attr, p.attr.MTU = attr, s.capMTU(attr.MTU)
	gids, err := d.GIDs(int(attr.GIDs) * int(d.Attr.Ports))
	if err != nil {
		return nil, err
	}
	gids = slices.DeleteFunc(gids, func(g verbs.GIDEntry) bool {
		return g.Port != uint32(p.number) || g.Index > 255 || s.gidIndex != auto && g.Index != uint32(s.gidIndex)
	})
	switch {
	case len(gids) > 0:
		return gids, nil
	case s.gidIndex != auto:
		return nil, cure.With(fmt.Errorf("the port has no GID at WEFT_RC_GID_INDEX=%d", s.gidIndex), "unset it, and the GID is chosen by route")
	}
	return nil, cure.With(errors.New("the port has no GID"), "give its network device an IP address, in this network namespace")
}

// cost is p's line. The times are typical of a message through one switch; the
// bandwidth is the link's, less the headers of each packet.
func (p *port) cost() uct.Cost {
	c, headers := uct.Cost{Latency: 900 * time.Nanosecond, Overhead: 250 * time.Nanosecond, Bandwidth: p.attr.Bandwidth()}, 26
	if p.attr.LinkLayer == verbs.Ethernet {
		c.Latency, headers = 1500*time.Nanosecond, 82
	}
	if gigabits := p.device.iface.settings.gigabits; gigabits != auto {
		c.Bandwidth = float64(gigabits) * 1e9 / 8
	}
	c.Bandwidth *= float64(p.attr.MTU.Bytes()) / float64(p.attr.MTU.Bytes()+headers)
	return c
}

type reasonList []error

func (l reasonList) Unwrap() []error { return l }

func (l reasonList) Error() string {
	texts := make([]string, len(l))
	for k, err := range l {
		texts[k] = err.Error()
	}
	return strings.Join(texts, "; ")
}

// unsupported has its cause's text, and also matches errors.ErrUnsupported.
type unsupported struct{ cause error }

func (u *unsupported) Error() string   { return "rc: " + u.cause.Error() }
func (u *unsupported) Unwrap() []error { return []error{u.cause, errors.ErrUnsupported} }
