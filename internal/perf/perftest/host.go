package perftest

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/internal/perf/uctperf"
	"github.com/weft/weft/internal/setting"
	"github.com/weft/weft/ucp"
	"github.com/weft/weft/uct"
)

// host is what one side opens its workers and interfaces from. The zero host is the real one.
type host struct {
	loopback   bool            // the peer is this command's own, so no other network device is needed
	transports []uct.Transport // nil for the defaults
	beat       time.Duration   // zero for one that finds silence as soon as ucp does
}

func (h host) beatEvery() time.Duration { return cmp.Or(h.beat, setting.PeerTimeout/silentBeats) }

func (h host) candidates() []uct.Transport {
	if h.transports == nil {
		return ucp.DefaultTransports()
	}
	return h.transports
}

// devices returns the filter for j, which is empty if the setting decides.
func (h host) devices(j Job) (string, error) {
	// rc has no loopback device, and reaches its own host within the adapter.
	mayBeRC := j.Transport == "rc" || j.Transport == "" && setting.Devices.Text() != ""
	if !h.loopback || j.Devices != "" || mayBeRC {
		return j.Devices, nil
	}
	devices, err := net.Interfaces()
	if err != nil {
		return "", fmt.Errorf("find the loopback device: %w", err)
	}
	const wanted = net.FlagLoopback | net.FlagUp
	for _, d := range devices {
		if d.Flags&wanted == wanted {
			return d.Name, nil
		}
	}
	return "", errors.New("no loopback device is up")
}

func (h host) newWorker(j Job) (*ucp.Worker, error) {
	devices, err := h.devices(j)
	if err != nil {
		return nil, err
	}
	cfg := ucp.Config{Transports: h.transports, Allow: j.Transport, Devices: devices}
	if j.Tests[0].Pattern.Shape().Op == perf.OpActive {
		cfg.MaxAMSize = max(slices.Max(j.Sizes), setting.MaxAMSize)
	}
	return ucp.NewWorker(cfg)
}

// openInterface also returns the devices that it may use.
func (h host) openInterface(j Job) (*uctperf.Side, setting.Filter, error) {
	var filter setting.Filter
	devices, err := h.devices(j)
	switch {
	case err != nil:
	case devices == "":
		filter, err = setting.Devices.Get()
	default:
		filter, err = setting.ParseFilter(devices)
	}
	if err != nil {
		return nil, filter, err
	}
	all := h.candidates()
	side, err := uctperf.Open(all[slices.IndexFunc(all, func(t uct.Transport) bool { return t.Name == j.Transport })], filter, j.Manner)
	return side, filter, err
}

// probe returns an error that matches errors.ErrUnsupported if this system lacks j's transport.
func (h host) probe(j Job) error {
	side, _, err := h.openInterface(j)
	if err != nil {
		return err
	}
	return side.Close()
}

// closers are what a side has opened.
type closers []func() error

// closeAfter closes them, the last first. After a failure, what they have to say is only its consequence.
func (cs *closers) closeAfter(err *error) {
	failed := *err != nil
	for _, f := range slices.Backward(*cs) {
		if closeErr := f(); !failed {
			*err = errors.Join(*err, closeErr)
		}
	}
}
