package ucp

import (
	"github.com/weft/weft/transports/rc"
	"github.com/weft/weft/transports/self"
	"github.com/weft/weft/transports/shm"
	"github.com/weft/weft/transports/tcp"
	"github.com/weft/weft/uct"
)

// DefaultTransports returns self, shm, rc and tcp. One that this system lacks is
// passed over, and [Endpoint.Plan] says why.
func DefaultTransports() []uct.Transport {
	return []uct.Transport{self.Transport(), shm.Transport(), rc.Transport(), tcp.Transport()}
}

// reachesOnlyItself reports whether no other worker could have been reached by that transport.
func reachesOnlyItself(transport string) bool { return transport == self.Transport().Name }
