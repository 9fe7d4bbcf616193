package verbs

import (
	"unsafe"
)

// CQ is a completion queue, on its device's channel.
type CQ struct {
	device *Device
	handle uintptr
}

// NewCQ returns a queue that holds at least size completions. More break it.
func (d *Device) NewCQ(size int) (*CQ, error) {
	handle, err := createCQ.create(d.handle, uintptr(size), 0, d.channel, 0)
	if err != nil {
		return nil, err
	}
	return &CQ{d, handle}, nil
}

// Close releases q, after its queue pairs.
func (q *CQ) Close() error { return destroyCQ.do(q.handle) }

// SRQ is a receive queue that queue pairs share.
type SRQ struct {
	device *Device
	handle uintptr
}

// NewSRQ returns a queue for size receives of one piece.
func (p *PD) NewSRQ(size int) (*SRQ, error) {
	attr := srqInitAttr{maxWR: uint32(size), maxSGE: 1}
	handle, err := createSRQ.create(p.handle, uintptr(unsafe.Pointer(&attr)))
	if err != nil {
		return nil, err
	}
	return &SRQ{p.device, handle}, nil
}

// Close releases q, after its queue pairs.
func (q *SRQ) Close() error { return destroySRQ.do(q.handle) }

// QP is a queue pair.
type QP struct {
	Number uint32
	// Inline is the most bytes that a request may carry itself. The manual promises what was
	// asked for, but some providers, such as hns, cut that to their limit and succeed.
	Inline int

	device *Device
	handle uintptr
}

// NewQP returns a queue pair in the reset state. srq may be nil.
func (p *PD) NewQP(kind QPKind, cq *CQ, srq *SRQ, c Capacity) (*QP, error) {
	attr := qpInitAttr{sendCQ: cq.handle, recvCQ: cq.handle, capacity: c, kind: kind}
	if srq != nil {
		attr.srq = srq.handle
	}
	handle, err := createQP.create(p.handle, uintptr(unsafe.Pointer(&attr)))
	if err != nil {
		return nil, err
	}
	return &QP{at[queuePair](handle).number, int(attr.capacity.Inline), p.device, handle}, nil
}

// Close releases q. From its return, the device uses no memory for q's requests.
func (q *QP) Close() error { return destroyQP.do(q.handle) }

func (q *QP) modify(attr qpAttr, mask uintptr) error {
	return modifyQP.do(q.handle, uintptr(unsafe.Pointer(&attr)), mask|setState)
}

// Bind ties a new reliable queue pair to a port, and lets it take receives. access is
// what its peer may do.
func (q *QP) Bind(port uint8, pkeyIndex uint16, access Access) error {
	return q.modify(qpAttr{state: stateInit, port: port, pkeyIndex: pkeyIndex, access: access}, setPort|setPKey|setAccess)
}

// Connection is what joins two reliable queue pairs.
type Connection struct {
	Route            Route
	MTU              MTU
	Peer             uint32 // its number
	SendPSN, RecvPSN uint32
	Reads            uint8 // and atomics, that may be outstanding each way
	Timeout          uint8 // for an acknowledgement, as a power of two times 4.096 µs
}

// Retries is how often a packet is sent again. Soft-RoCE takes 7 to mean for ever.
const Retries = 6

// Connect makes a bound queue pair ready to receive and to send.
func (q *QP) Connect(c Connection) error {
	const rnrTimer, forEver = 12, 7 // 0.64 ms
	err := q.modify(qpAttr{state: stateRTR, route: c.Route, mtu: c.MTU, peer: c.Peer, recvPSN: c.RecvPSN, servedReads: c.Reads, rnrTimer: rnrTimer},
		setRoute|setMTU|setPeer|setRecvPSN|setServedReads|setRNRTimer)
	if err != nil {
		return err
	}
	return q.modify(qpAttr{state: stateRTS, sendPSN: c.SendPSN, startedReads: c.Reads, timeout: c.Timeout, retries: Retries, rnrRetries: forEver},
		setSendPSN|setStartedReads|setTimeout|setRetries|setRNRRetries)
}

// Reset has q forget its requests and its state, and keep its number. Some devices
// cannot, and then refuse the next step.
func (q *QP) Reset() error { return q.modify(qpAttr{state: stateReset}, 0) }

// Start makes a new or reset datagram queue pair ready.
func (q *QP) Start(port uint8, pkeyIndex uint16, qkey uint32) error {
	for _, step := range []struct {
		attr qpAttr
		mask uintptr
	}{
		{qpAttr{state: stateInit, port: port, pkeyIndex: pkeyIndex, qkey: qkey}, setPort | setPKey | setQKey},
		{qpAttr{state: stateRTR}, 0},
		{qpAttr{state: stateRTS}, setSendPSN},
	} {
		if err := q.modify(step.attr, step.mask); err != nil {
			return err
		}
	}
	return nil
}

// Halt stops q, and has its requests complete as Flushed.
func (q *QP) Halt() error { return q.modify(qpAttr{state: stateError}, 0) }

// AH is a route for datagrams.
type AH struct{ handle uintptr }

// NewAH resolves a route. On Ethernet it may wait a second for the next hop to answer.
func (p *PD) NewAH(route Route) (*AH, error) {
	handle, err := createAH.create(p.handle, uintptr(unsafe.Pointer(&route)))
	if err != nil {
		return nil, err
	}
	return &AH{handle}, nil
}

// Close releases a, after the requests that use it have completed.
func (a *AH) Close() error { return destroyAH.do(a.handle) }

func (s Status) Error() string { return statusText.text(uint32(s)) }
