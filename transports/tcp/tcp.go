// Package tcp is the transport over TCP.
//
// Package net resolves, dials and accepts, on goroutines that last as long as a
// handshake. On Linux the connection then leaves package net, and is driven by
// non-blocking system calls with no goroutine of its own. Elsewhere two goroutines
// pump each net.Conn. Both speak the same frames, inside TLS if that is set.
package tcp

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/inventory"
	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/setting"
	"github.com/weft/weft/internal/soft"
	"github.com/weft/weft/uct"
)

const (
	name = "tcp"

	maxSmall  = 8 << 10  // payload that costs less to copy than to treat apart
	maxCopied = 32 << 10 // payload of a short or bcopy message
	maxFrame  = 1 << 20  // payload of any; it bounds what a cancel copies, and a quarter of it costs 9% of the bandwidth
	maxIov    = 16
)

var nominalCost = uct.Cost{Latency: 5 * time.Microsecond, Overhead: 5 * time.Microsecond, Bandwidth: maxBandwidth}

// Transport returns the TCP transport.
func Transport() uct.Transport {
	return uct.Transport{Name: name, Open: func(p uct.Params) (uct.IfaceOps, error) { return open(p, newDriver) }}
}

type iface struct {
	params uct.Params
	driver driver
	inbox  inbox
	focus  focus
	soft   *soft.Iface

	connections int // for each link

	input      []byte     // what a connection reads and delivers from; nil until one does
	buffers    am.Pool    // for large frames that the owner does not place
	delivering *am.Buffer // the one in an up-call, until that keeps it

	listeners list.List[listener]
	address   []byte // nil until asked for
	closed    bool

	goroutines sync.WaitGroup // those that accept, dial and shake hands
}

func open(p uct.Params, newDriver func(*iface) (driver, error)) (uct.IfaceOps, error) {
	i := &iface{params: p, inbox: inbox{wake: p.Wake}}
	var err error
	if i.connections, err = setting.TCPConnections.Get(); err != nil {
		return uct.IfaceOps{}, fmt.Errorf("tcp: %w", err)
	}
	if i.driver, err = newDriver(i); err != nil {
		return uct.IfaceOps{}, fmt.Errorf("tcp: %w", err)
	}
	i.soft = soft.NewIface(name, uct.IfaceAttr{
		AM:      uct.Limits{Short: maxCopied, Bcopy: maxCopied, Zcopy: maxFrame},
		MaxIov:  maxIov,
		TLS:     true,
		Cost:    nominalCost,
		Devices: deviceNames(),
	}, maxSmall-soft.HeadSize, p.Memory)
	inventory.Report(p.Logger, zap.DebugLevel, name, i.inventory)
	attr := i.soft.Attr()
	attr.Tag = uct.Limits{}
	return uct.IfaceOps{
		Query:          func() uct.IfaceAttr { return attr },
		Address:        i.ownAddress,
		Reachable:      reachable,
		Connect:        i.connect,
		Rails:          i.rails,
		Listen:         i.listen,
		Dial:           i.dial,
		Flush:          i.soft.Flush,
		Fence:          i.soft.Fence,
		Progress:       i.progress,
		ProgressActive: i.progressActive,
		Arm:            i.arm,
		EventFD:        i.driver.eventFD,
		Close:          i.close,
	}, nil
}

func (i *iface) progress() int {
	n := i.inbox.run() + i.driver.poll()
	if c := i.focus.conn; c != nil && !c.watched {
		n += c.service()
	}
	i.focus.age()
	return n + i.soft.Run()
}

func (i *iface) progressActive() (n int) {
	switch n = i.inbox.run(); {
	case i.focus.crowded > 0:
		n += i.driver.poll()
	case i.focus.conn != nil:
		n += i.focus.conn.service()
	}
	return n + i.soft.Run()
}

func (i *iface) arm() error {
	if i.focus.relax(); i.soft.Busy() {
		return uct.ErrBusy
	}
	return nil
}

var errClosed = fmt.Errorf("tcp: %w", net.ErrClosed)

func (i *iface) close() error {
	if i.closed {
		return nil
	}
	i.closed = true
	var errs []error
	for l := i.listeners.Front(); l != nil; l = i.listeners.Front() {
		errs = append(errs, l.close())
	}
	i.soft.Close()
	i.goroutines.Wait()
	i.inbox.run() // what is left finds its owner closed, and lets go of its socket
	return errors.Join(append(errs, i.driver.close())...)
}
