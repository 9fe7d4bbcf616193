package ucp

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/weft/weft/internal/credit"
	"github.com/weft/weft/internal/setting"
	"github.com/weft/weft/uct"
)

// Config tunes a Worker. The zero Config is the one to use, and the one that is
// benchmarked. A zero field takes the environment variable named, then the default.
type Config struct {
	// Transports are the candidates. Nil means DefaultTransports().
	Transports []uct.Transport
	// Allow narrows them by name: "shm,tcp", or "^tcp" for all but. It limits what
	// carries data, not how two workers first meet. WEFT_TRANSPORTS.
	Allow string
	// Devices narrows network devices alike: "lo", "mlx5_0:1", "^docker0". WEFT_DEVICES.
	Devices string
	// RendezvousThreshold is the size from which a tagged send finishes only once it
	// is matched. By default the cost model decides, and never at 4 KiB or below.
	// 1 exposes programs that rely on buffering. WEFT_RNDV_THRESH.
	RendezvousThreshold int
	// MaxUnexpected bounds the memory that each endpoint's unreceived tagged messages
	// hold, bookkeeping included. At the bound its later ones wait, even if their
	// receive is posted; remote memory access, cancel and close do not. A message that
	// would take over half of it waits for its receive, whatever the sender's threshold.
	// Active messages, kept ones included, have a like budget of their own, which always
	// admits one. Default 8 MiB; at least 1 KiB.
	MaxUnexpected int
	// MaxAMSize is the most header plus data that a Handler takes. The sender of more
	// gets ErrTooLarge, and the endpoint stays usable. Default 64 MiB.
	MaxAMSize int
	// PeerTimeout is how long a peer may be silent before it is lost. A stopped
	// process is silent; one that merely does not receive is not; time for which
	// this process was stopped does not count. Default 30 s; negative means never.
	PeerTimeout time.Duration
	// ServerTLS and ClientTLS authenticate every handshake, local ones too, and
	// encrypt all that leaves the host; transports that cannot are skipped. With
	// either set, a role that lacks its own fails. An empty ClientTLS.ServerName
	// stands for the host that is dialed, or for a name that the ticket gives.
	ServerTLS, ClientTLS *tls.Config
	// Logger is silent by default. The worker waits for each write, so the logger must not
	// block, nor call the worker's or its endpoints' methods. WEFT_LOG_LEVEL.
	Logger *zap.Logger
}

const (
	defaultMaxUnexpected = setting.MaxUnexpected
	defaultMaxAMSize     = setting.MaxAMSize
	defaultPeerTimeout   = setting.PeerTimeout
	minPeerTimeout       = 3 * minBeat
)

// settings is a Config with the environment and the defaults applied.
type settings struct {
	transports     []uct.Transport
	allow, devices filter
	rendezvous     int   // 0: the cost model decides
	window         int64 // MaxUnexpected
	maxAM          int64
	timeout        time.Duration // 0: never
	security
	log *zap.Logger
}

// filter is a list of names, with where it was set, for errors to cite.
type filter struct {
	setting.Filter
	source string
}

func (c Config) resolve() (settings, error) {
	runningMachine() // to have it measured by the time that an endpoint needs it
	s := settings{
		transports: c.Transports,
		window:     min(int64(cmp.Or(c.MaxUnexpected, defaultMaxUnexpected)), credit.MaxWindow),
		maxAM:      int64(cmp.Or(c.MaxAMSize, defaultMaxAMSize)),
		timeout:    max(cmp.Or(c.PeerTimeout, defaultPeerTimeout), 0),
	}
	if s.transports == nil {
		s.transports = DefaultTransports()
	}
	var errs [8]error
	s.allow, errs[0] = resolveAllow(c.Allow, s.transports)
	s.devices, errs[1] = resolveFilter(setting.Devices.Origin(c.Devices), setting.ParseFilter)
	s.rendezvous, errs[2] = resolveThreshold(c.RendezvousThreshold)
	s.log, errs[3] = resolveLogger(c.Logger)
	s.security, errs[7] = resolveSecurity(c.ServerTLS, c.ClientTLS)
	if s.window < credit.MinWindow {
		errs[4] = fmt.Errorf("Config.MaxUnexpected is %d; the least is %d", c.MaxUnexpected, credit.MinWindow)
	}
	if s.timeout > 0 && s.timeout < minPeerTimeout {
		errs[5] = fmt.Errorf("Config.PeerTimeout is %v; the least is %v", c.PeerTimeout, minPeerTimeout)
	}
	if s.maxAM < 0 {
		errs[6] = fmt.Errorf("Config.MaxAMSize is %d; it cannot be negative", c.MaxAMSize)
	}
	return s, errors.Join(errs[:]...)
}

func resolveFilter(origin setting.Origin, parse func(string) (setting.Filter, error)) (filter, error) {
	f, err := parse(origin.Text)
	if err != nil {
		return filter{}, &setting.Error{Origin: origin, Err: err}
	}
	return filter{f, origin.String()}, nil
}

func resolveAllow(value string, candidates []uct.Transport) (filter, error) {
	var names []string
	for _, t := range candidates {
		if slices.Contains(names, t.Name) {
			return filter{}, fmt.Errorf("Config.Transports has two transports named %q", t.Name)
		}
		names = append(names, t.Name)
	}
	return resolveFilter(setting.Transports.Origin(value), func(text string) (setting.Filter, error) {
		return setting.ParseTransports(text, names)
	})
}

func resolveThreshold(field int) (int, error) {
	switch {
	case field < 0:
		return 0, fmt.Errorf("Config.RendezvousThreshold is %d; it cannot be negative", field)
	case field > 0:
		return field, nil
	}
	return setting.Rendezvous.Get()
}

func resolveLogger(field *zap.Logger) (*zap.Logger, error) {
	if field != nil {
		return field, nil
	}
	return setting.Logger.Get()
}
