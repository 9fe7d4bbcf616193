package verbs

// This file mirrors <infiniband/verbs.h>. The comment on each struct and constant,
// and the tag on each field, give its name there, and a test holds every one to the
// header. A struct that "begins" another omits a tail that only the library uses.

// GID is a port's global address. On RoCE v2 it is an IP address.
type GID [16]byte

type device struct { // begins struct ibv_device
	_         [2]uintptr
	_         int32
	transport int32    `c:"transport_type"`
	name      [64]byte `c:"name"`
}

// The data path's entries are inline functions in C, which call these.
type context struct { // begins struct ibv_context
	_           [12]uintptr
	pollCQ      uintptr `c:"ops.poll_cq"`
	reqNotifyCQ uintptr `c:"ops.req_notify_cq"`
	_           [7]uintptr
	postSRQRecv uintptr `c:"ops.post_srq_recv"`
	_           [4]uintptr
	postSend    uintptr `c:"ops.post_send"`
	postRecv    uintptr `c:"ops.post_recv"`
	_           [5]uintptr
	_           int32
	asyncFD     int32 `c:"async_fd"`
}

// DeviceAttr is a device's limits.
type DeviceAttr struct { // struct ibv_device_attr
	_            [12]uint64
	Vendor       uint32 `c:"vendor_id"`
	_            [3]uint32
	MaxWR        int32 `c:"max_qp_wr"`
	_            uint32
	MaxSGE       int32 `c:"max_sge"`
	MaxReadSGE   int32 `c:"max_sge_rd"`
	_            int32
	MaxCQE       int32 `c:"max_cqe"`
	_            [2]int32
	ServedReads  int32 `c:"max_qp_rd_atom"`
	_            [2]int32
	StartedReads int32 `c:"max_qp_init_rd_atom"`
	_            int32
	Atomics      uint32 `c:"atomic_cap"`
	_            [11]int32
	MaxSRQ       int32 `c:"max_srq"`
	MaxSRQWR     int32 `c:"max_srq_wr"`
	_            int32
	_            [3]uint8
	Ports        uint8 `c:"phys_port_cnt"`
}

// PortAttr is a port's state. The C struct grows, and the exported query fills it only up to Flags.
type PortAttr struct { // begins struct ibv_port_attr
	State     uint32 `c:"state"`
	_         uint32
	MTU       MTU   `c:"active_mtu"`
	GIDs      int32 `c:"gid_tbl_len"`
	_         [4]uint32
	PKeys     uint16 `c:"pkey_tbl_len"`
	LID       uint16 `c:"lid"`
	_         uint16
	_         [5]uint8
	Width     uint8 `c:"active_width"`
	Speed     uint8 `c:"active_speed"`
	_         uint8
	LinkLayer uint8 `c:"link_layer"`
	Flags     uint8 `c:"flags"`
	_         uint16
}

// GIDEntry is a row of a device's GID table.
type GIDEntry struct { // struct ibv_gid_entry
	GID    GID     `c:"gid"`
	Index  uint32  `c:"gid_index"`
	Port   uint32  `c:"port_num"`
	Type   GIDType `c:"gid_type"`
	Netdev uint32  `c:"ndev_ifindex"`
}

type asyncEvent struct { // struct ibv_async_event
	_    uintptr
	kind uint32 `c:"event_type"`
}

type channel struct { // begins struct ibv_comp_channel
	_  uintptr
	fd int32 `c:"fd"`
}

type memoryRegion struct { // struct ibv_mr
	_    [4]uintptr
	_    uint32
	lkey uint32 `c:"lkey"`
	rkey uint32 `c:"rkey"`
}

// Route is the way from a local port to a peer's.
type Route struct { // struct ibv_ah_attr
	GID          GID `c:"grh.dgid"`
	_            uint32
	SourceGID    uint8 `c:"grh.sgid_index"`
	HopLimit     uint8 `c:"grh.hop_limit"`
	TrafficClass uint8 `c:"grh.traffic_class"`
	_            [0]uint64
	LID          uint16 `c:"dlid"`
	ServiceLevel uint8  `c:"sl"`
	_            [2]uint8
	Global       bool  `c:"is_global"`
	Port         uint8 `c:"port_num"`
}

type srqInitAttr struct { // struct ibv_srq_init_attr
	_      uintptr
	maxWR  uint32 `c:"attr.max_wr"`
	maxSGE uint32 `c:"attr.max_sge"`
	_      uint32
}

// Capacity is the size of a queue pair.
type Capacity struct { // struct ibv_qp_cap
	Sends    uint32 `c:"max_send_wr"`
	Receives uint32 `c:"max_recv_wr"`
	SendSGE  uint32 `c:"max_send_sge"`
	RecvSGE  uint32 `c:"max_recv_sge"`
	Inline   uint32 `c:"max_inline_data"`
}

type qpInitAttr struct { // struct ibv_qp_init_attr
	_        uintptr
	sendCQ   uintptr  `c:"send_cq"`
	recvCQ   uintptr  `c:"recv_cq"`
	srq      uintptr  `c:"srq"`
	capacity Capacity `c:"cap"`
	kind     QPKind   `c:"qp_type"`
	_        int32
}

type qpAttr struct { // struct ibv_qp_attr
	state        uint32 `c:"qp_state"`
	_            uint32
	mtu          MTU `c:"path_mtu"`
	_            uint32
	qkey         uint32 `c:"qkey"`
	recvPSN      uint32 `c:"rq_psn"`
	sendPSN      uint32 `c:"sq_psn"`
	peer         uint32 `c:"dest_qp_num"`
	access       Access `c:"qp_access_flags"`
	_            Capacity
	route        Route `c:"ah_attr"`
	_            Route
	pkeyIndex    uint16 `c:"pkey_index"`
	_            [4]uint8
	startedReads uint8 `c:"max_rd_atomic"`
	servedReads  uint8 `c:"max_dest_rd_atomic"`
	rnrTimer     uint8 `c:"min_rnr_timer"`
	port         uint8 `c:"port_num"`
	timeout      uint8 `c:"timeout"`
	retries      uint8 `c:"retry_cnt"`
	rnrRetries   uint8 `c:"rnr_retry"`
	_            [2]uint8
	_            uint32
}

type queuePair struct { // begins struct ibv_qp
	_      [6]uintptr
	_      uint32
	number uint32 `c:"qp_num"`
}

// SGE is one piece of registered memory.
type SGE struct { // struct ibv_sge
	Addr   uint64 `c:"addr"`
	Length uint32 `c:"length"`
	Key    uint32 `c:"lkey"`
}

// Three kinds of request share the words from target on.
type sendWR struct { // struct ibv_send_wr
	id        uint64    `c:"wr_id"`
	next      uintptr   `c:"next"`
	sges      uintptr   `c:"sg_list"`
	count     int32     `c:"num_sge"`
	opcode    Opcode    `c:"opcode"`
	flags     SendFlags `c:"send_flags"`
	immediate [4]byte   `c:"imm_data"`
	target    uint64    `c:"wr.rdma.remote_addr wr.atomic.remote_addr wr.ud.ah"`
	keyOrQP   uint32    `c:"wr.rdma.rkey wr.ud.remote_qpn"`
	qkey      uint32    `c:"wr.ud.remote_qkey"`
	_         [9]uint64
}

// atomicWR is sendWR as an atomic uses it.
type atomicWR struct { // struct ibv_send_wr
	_       [6]uint64
	operand uint64 `c:"wr.atomic.compare_add"`
	swap    uint64 `c:"wr.atomic.swap"`
	key     uint32 `c:"wr.atomic.rkey"`
	_       [7]uint64
}

type recvWR struct { // struct ibv_recv_wr
	id    uint64  `c:"wr_id"`
	next  uintptr `c:"next"`
	sges  uintptr `c:"sg_list"`
	count int32   `c:"num_sge"`
}

// Completion is the end of a request. Unless it succeeded, only ID, Status and QP
// are valid.
type Completion struct { // struct ibv_wc
	ID        uint64 `c:"wr_id"`
	Status    Status `c:"status"`
	_         [2]uint32
	Length    uint32  `c:"byte_len"`
	immediate [4]byte `c:"imm_data"`
	QP        uint32  `c:"qp_num"`
	_         uint32
	flags     uint32 `c:"wc_flags"`
	_         [3]uint16
}

// The enumerations that callers see.
type (
	// MTU is the most payload in one packet, as the verbs number it.
	MTU uint32
	// GIDType is the protocol that a GID speaks.
	GIDType uint32
	// QPKind is a queue pair's transport service.
	QPKind uint32
	// Access is what may be done to memory, or through a queue pair.
	Access uint32
	// Opcode is what a send request does.
	Opcode uint32
	// SendFlags modify a send request.
	SendFlags uint32
	// Status is how a request ended.
	Status uint32
)

// Their values.
const (
	MTU256  MTU = 1 // IBV_MTU_256
	MTU4096 MTU = 5 // IBV_MTU_4096

	InfiniBand GIDType = 0 // IBV_GID_TYPE_IB
	RoCEv1     GIDType = 1 // IBV_GID_TYPE_ROCE_V1
	RoCEv2     GIDType = 2 // IBV_GID_TYPE_ROCE_V2

	Reliable QPKind = 2 // IBV_QPT_RC
	Datagram QPKind = 4 // IBV_QPT_UD

	LocalWrite   Access = 1 // IBV_ACCESS_LOCAL_WRITE
	RemoteWrite  Access = 2 // IBV_ACCESS_REMOTE_WRITE
	RemoteRead   Access = 4 // IBV_ACCESS_REMOTE_READ
	RemoteAtomic Access = 8 // IBV_ACCESS_REMOTE_ATOMIC

	Write         Opcode = 0 // IBV_WR_RDMA_WRITE
	Send          Opcode = 2 // IBV_WR_SEND
	SendImmediate Opcode = 3 // IBV_WR_SEND_WITH_IMM
	Read          Opcode = 4 // IBV_WR_RDMA_READ
	CompareSwap   Opcode = 5 // IBV_WR_ATOMIC_CMP_AND_SWP
	FetchAdd      Opcode = 6 // IBV_WR_ATOMIC_FETCH_AND_ADD

	Signalled SendFlags = 2 // IBV_SEND_SIGNALED
	Inline    SendFlags = 8 // IBV_SEND_INLINE

	Success         Status = 0  // IBV_WC_SUCCESS
	Flushed         Status = 5  // IBV_WC_WR_FLUSH_ERR
	AccessDenied    Status = 10 // IBV_WC_REM_ACCESS_ERR
	RetriesExceeded Status = 12 // IBV_WC_RETRY_EXC_ERR

	PortInit      = 2 // IBV_PORT_INIT
	PortActive    = 4 // IBV_PORT_ACTIVE
	Ethernet      = 2 // IBV_LINK_LAYER_ETHERNET
	NeedsGRH      = 1 // IBV_QPF_GRH_REQUIRED
	NoAtomics     = 0 // IBV_ATOMIC_NONE
	GlobalAtomics = 2 // IBV_ATOMIC_GLOB

	// GRHSize is what precedes a datagram in its receive buffer.
	GRHSize = 40 // sizeof(struct ibv_grh)
)

const (
	transportIB   = 0 // IBV_TRANSPORT_IB
	withImmediate = 2 // IBV_WC_WITH_IMM

	stateReset = 0 // IBV_QPS_RESET
	stateInit  = 1 // IBV_QPS_INIT
	stateRTR   = 2 // IBV_QPS_RTR
	stateRTS   = 3 // IBV_QPS_RTS
	stateError = 6 // IBV_QPS_ERR

	setState        = 1 << 0  // IBV_QP_STATE
	setAccess       = 1 << 3  // IBV_QP_ACCESS_FLAGS
	setPKey         = 1 << 4  // IBV_QP_PKEY_INDEX
	setPort         = 1 << 5  // IBV_QP_PORT
	setQKey         = 1 << 6  // IBV_QP_QKEY
	setRoute        = 1 << 7  // IBV_QP_AV
	setMTU          = 1 << 8  // IBV_QP_PATH_MTU
	setTimeout      = 1 << 9  // IBV_QP_TIMEOUT
	setRetries      = 1 << 10 // IBV_QP_RETRY_CNT
	setRNRRetries   = 1 << 11 // IBV_QP_RNR_RETRY
	setRecvPSN      = 1 << 12 // IBV_QP_RQ_PSN
	setStartedReads = 1 << 13 // IBV_QP_MAX_QP_RD_ATOMIC
	setRNRTimer     = 1 << 15 // IBV_QP_MIN_RNR_TIMER
	setSendPSN      = 1 << 16 // IBV_QP_SQ_PSN
	setServedReads  = 1 << 17 // IBV_QP_MAX_DEST_RD_ATOMIC
	setPeer         = 1 << 20 // IBV_QP_DEST_QPN

	eventCQError     = 0  // IBV_EVENT_CQ_ERR
	eventDeviceFatal = 8  // IBV_EVENT_DEVICE_FATAL
	eventSRQError    = 14 // IBV_EVENT_SRQ_ERR
)
