package tcp

import "github.com/weft/weft/uct"

// Pumped is the transport as it runs on systems other than Linux.
func Pumped() uct.Transport {
	return uct.Transport{Name: name, Open: func(p uct.Params) (uct.IfaceOps, error) { return open(p, newPumpDriver) }}
}
