package tcp

import (
	"errors"
	"net"
	"slices"
	"strings"

	"github.com/weft/weft/internal/cure"
	"github.com/weft/weft/internal/inventory"
)

// inventory judges each network device by the addresses that i would give to peers now.
func (i *iface) inventory() (found []inventory.Device) {
	devices, _ := net.Interfaces() // a system that will not tell has none
	ips, advertised := localIPs(), i.advertisedIPs()
	for _, d := range devices {
		own := slices.DeleteFunc(slices.Clone(ips), func(l localIP) bool { return l.device != d.Name })
		offered := slices.DeleteFunc(slices.Clone(own), func(l localIP) bool {
			ip := l.prefix.Addr()
			return !slices.Contains(advertised, ip) && !slices.Contains(advertised, ip.WithZone(d.Name))
		})
		const giveAddress = "give it an address (ip address add PREFIX dev DEVICE)"
		device := inventory.Device{Name: d.Name}
		switch {
		case !i.params.UseDevice(d.Name):
			device.Err = inventory.ErrExcluded
		case d.Flags&net.FlagUp == 0:
			device.Err = cure.With(errors.New("the device is down"), "bring it up (ip link set DEVICE up)")
		case len(own) == 0:
			device.Err = cure.With(errors.New("the device has no IP address"), giveAddress)
		case len(offered) == 0:
			device.Err = cure.With(errors.New("the device has only a link-local address, and another has a better one"), giveAddress)
		default:
			device = describe(d, offered)
		}
		found = append(found, device)
	}
	return found
}

func describe(d net.Interface, offered []localIP) inventory.Device {
	var details []string
	for _, l := range offered {
		details = append(details, l.prefix.String())
	}
	if d.Flags&net.FlagRunning == 0 {
		details = append(details, "no carrier")
	}
	device := inventory.Device{Name: d.Name, Cost: nominalCost, Detail: strings.Join(details, ", ")}
	if !offered[0].prefix.Addr().IsLoopback() {
		var known bool
		if device.Cost.Bandwidth, known = linkBandwidth(d.Name); !known {
			device.Detail += "; speed unknown"
		}
	}
	return device
}
