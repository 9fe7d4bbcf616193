package rc

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/weft/weft/internal/cure"
	"github.com/weft/weft/internal/inventory"
	"github.com/weft/weft/transports/rc/internal/verbs"
)

// describe returns what discovery has learned of p.
func (p *port) describe() inventory.Device {
	d, link := p.device, "InfiniBand"
	if d.IsSoftRoCE() {
		link = "Soft-RoCE"
	} else if p.attr.LinkLayer == verbs.Ethernet {
		link = "RoCE"
	}
	detail := fmt.Sprintf("%s, %.4g Gb/s, MTU %d, inline %d B", link, p.attr.Bandwidth()*8/1e9, p.attr.MTU.Bytes(), d.inline)
	if d.Attr.Atomics != verbs.GlobalAtomics {
		detail += ", not atomic with the CPU"
	}
	if limit := lockLimit(); limit != math.MaxInt {
		detail += fmt.Sprintf(", memlock %d KiB", limit>>10)
	}
	return inventory.Device{Name: p.name, Cost: p.cost(), Detail: detail}
}

// noDevice says why libibverbs lists none.
func noDevice() error {
	entries, _ := os.ReadDir("/sys/class/infiniband") // absent without RDMA in the kernel
	if len(entries) == 0 {
		return cure.With(errors.New("this machine has no RDMA device"),
			"load the adapter's driver; to try rc without one: rdma link add rxe0 type rxe netdev DEVICE")
	}
	names := make([]string, len(entries))
	for k, e := range entries {
		names[k] = e.Name()
	}
	return cure.With(fmt.Errorf("libibverbs finds no RDMA device, though the kernel has %s", strings.Join(names, ", ")),
		"install its provider (Debian: ibverbs-providers), load ib_uverbs, and give a container /dev/infiniband")
}

// notActive says why a port in that state carries nothing.
func notActive(state uint32) error {
	if state == verbs.PortInit {
		return cure.With(errors.New("the port is down: it has a link, and no subnet manager has set it up"), "run one on the fabric, such as opensm")
	}
	return cure.With(errors.New("the port is down"), "check the cable and the switch; for RoCE, bring its network device up (rdma link names it)")
}
