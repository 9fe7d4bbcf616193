package rc

import (
	"errors"
	"fmt"
	"time"

	"github.com/weft/weft/internal/setting"
	"github.com/weft/weft/transports/rc/internal/verbs"
)

// auto leaves a setting to discovery.
const auto = setting.Auto

// settings override what is discovered, or suit the transport to a fabric's rules.
type settings struct {
	gidIndex, mtu, gigabits               int // or auto
	pkeyIndex, serviceLevel, trafficClass int
	timeout                               int // as verbs.Connection has it
	shareReceives                         bool
}

func readSettings() (settings, error) {
	var errs []error
	number := func(v *setting.Variable[int]) int {
		n, err := v.Get()
		if err != nil {
			errs = append(errs, fmt.Errorf("rc: %w", err))
		}
		return n
	}
	s := settings{
		gidIndex:      number(setting.RCGIDIndex),
		mtu:           number(setting.RCMTU),
		gigabits:      number(setting.RCGigabits),
		pkeyIndex:     number(setting.RCPKeyIndex),
		serviceLevel:  number(setting.RCServiceLevel),
		trafficClass:  number(setting.RCTrafficClass),
		timeout:       number(setting.RCTimeout),
		shareReceives: number(setting.RCSharedQueue) == 1,
	}
	return s, errors.Join(errs...)
}

// capMTU returns the MTU to use on a port that has the given one.
func (s *settings) capMTU(mtu verbs.MTU) verbs.MTU {
	for s.mtu != auto && mtu.Bytes() > s.mtu {
		mtu--
	}
	return mtu
}

// retryTime is how long a device tries to deliver a packet.
func (s *settings) retryTime() time.Duration {
	return (verbs.Retries + 1) * 4096 * time.Nanosecond << s.timeout
}
