// Package rc is the transport over reliable connections of InfiniBand and RoCE
// devices, through libibverbs.
//
// The library is loaded at run time. Without it, without a usable port, or in a
// program built without cgo, opening fails with an error that matches
// errors.ErrUnsupported and gives the reason. It has been run on Soft-RoCE only.
//
// Two interfaces meet by datagrams on the fabric itself, so no TCP port is opened.
// Messages travel on one queue pair, against credit for posted receives. Puts, gets
// and atomics have another, which is replaced if the peer's device refuses one.
//
// Memory in a region of the interface's uct.Domain is registered at its first use and
// until the region closes, and large operations on it copy nothing. All other memory
// is copied through the transport's own.
//
// Devices are named by port, as "mlx5_0:1". The settings, all WEFT_RC_*, are in
// docs/settings.md.
package rc

import "github.com/weft/weft/uct"

const name = "rc"

// Transport returns the reliable-connection transport.
func Transport() uct.Transport { return uct.Transport{Name: name, Open: open} }
