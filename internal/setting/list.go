package setting

import (
	"fmt"
	"time"
)

// The defaults of ucp.Config's fields that have no variable.
const (
	MaxUnexpected = 8 << 20
	MaxAMSize     = 64 << 20
	PeerTimeout   = 30 * time.Second
)

// The settings of ucp.
var (
	Transports = declare(Setting{Name: "WEFT_TRANSPORTS", Field: "Allow", Default: "all",
		Meaning: "transports that may carry data"}, func(text string) (Filter, error) { return ParseTransports(text, builtIn) })
	Devices = declare(Setting{Name: "WEFT_DEVICES", Field: "Devices", Default: "all",
		Meaning: "devices and ports that may carry data"}, ParseFilter)
	Rendezvous = declare(Setting{Name: "WEFT_RNDV_THRESH", Field: "RendezvousThreshold", Default: "by cost",
		Meaning: "size from which a send waits for its receive"}, parseThreshold)
	Logger = declare(Setting{Name: "WEFT_LOG_LEVEL", Field: "Logger", Default: "silent",
		Meaning: "what is logged to standard error"}, parseLogger)
)

// The settings of the transports.
var (
	ShmDir = declare(Setting{Name: "WEFT_SHM_DIR", Default: "none",
		Meaning: "directory shared with other network namespaces"}, parseDirectory)
	ShmSingleCopy = declare(Setting{Name: "WEFT_SHM_SINGLE_COPY", Default: "auto",
		Meaning: "when to read a sender's memory"}, parseSingleCopy)

	TCPConnections = number(Setting{Name: "WEFT_TCP_CONNECTIONS", Meaning: "connections on each link"}, 1, MaxConnections, 1)

	RCGIDIndex     = number(Setting{Name: "WEFT_RC_GID_INDEX", Default: "by route", Meaning: "the one GID to use"}, 0, 255, Auto)
	RCMTU          = declare(Setting{Name: "WEFT_RC_MTU", Default: "the port's", Meaning: "upper bound on the MTU"}, parseMTU)
	RCGigabits     = number(Setting{Name: "WEFT_RC_GBPS", Default: "the port's", Meaning: "link rate for the cost line"}, 1, 10000, Auto)
	RCTrafficClass = number(Setting{Name: "WEFT_RC_TRAFFIC_CLASS", Meaning: "RoCE's DSCP times four, plus ECN"}, 0, 255, 0)
	RCServiceLevel = number(Setting{Name: "WEFT_RC_SL", Meaning: "service level"}, 0, 15, 0)
	RCPKeyIndex    = number(Setting{Name: "WEFT_RC_PKEY_INDEX", Meaning: "InfiniBand partition"}, 0, 1<<16-1, 0)
	RCTimeout      = number(Setting{Name: "WEFT_RC_TIMEOUT", Meaning: "tries are 4.096 µs × 2^n apart"}, 8, 22, 14)
	RCSharedQueue  = number(Setting{Name: "WEFT_RC_SRQ", Meaning: "whether endpoints share a receive queue"}, 0, 1, 1)
)

// The settings of the services.
var (
	Networks = declare(Setting{Name: "WEFT_NETWORKS", Default: "none",
		Meaning: "where ucpnet's fast path leaves the host"}, ParseNetworks)

	GroupRank = declare(Setting{Name: "WEFT_GROUP_RANK", Default: "the launcher's", Meaning: "this member's number"}, optional(ParseWhole))
	GroupSize = declare(Setting{Name: "WEFT_GROUP_SIZE", Default: "the launcher's", Meaning: "number of members"}, optional(ParseWhole))
	GroupRoot = declare(Setting{Name: "WEFT_GROUP_ROOT", Default: "the launcher's",
		Meaning: "host:port of rank 0"}, optional(parseHostPort))
	GroupMembers = declare(Setting{Name: "WEFT_GROUP_MEMBERS", Default: "none", Meaning: "host:port of every rank"}, parseMembers)
	GroupJob     = declare(Setting{Name: "WEFT_GROUP_JOB", Default: "the launcher's", Secret: true,
		Meaning: "secret that the members share"}, func(text string) (string, error) { return text, nil })
	GroupListen = declare(Setting{Name: "WEFT_GROUP_LISTEN", Default: "by the root",
		Meaning: "host:port that this member binds"}, optional(parseBinding))
)

// MaxConnections is the most that TCPConnections gives.
const MaxConnections = 8

// All returns every setting, those of one package together.
func All() []*Setting {
	mebibytes := func(n int) string { return fmt.Sprintf("%d MiB", n>>20) }
	return []*Setting{
		&Transports.Setting, &Devices.Setting, &Rendezvous.Setting, &Logger.Setting,
		{Field: "Transports", Default: "built in", Meaning: "candidates for carrying data"},
		{Field: "MaxUnexpected", Default: mebibytes(MaxUnexpected), Meaning: "unreceived messages that an endpoint holds"},
		{Field: "MaxAMSize", Default: mebibytes(MaxAMSize), Meaning: "largest active message"},
		{Field: "PeerTimeout", Default: PeerTimeout.String(), Meaning: "silence after which a peer is lost"},
		{Field: "ServerTLS", Default: "none", Meaning: "TLS for listening"},
		{Field: "ClientTLS", Default: "none", Meaning: "TLS for dialing"},

		&ShmDir.Setting, &ShmSingleCopy.Setting,
		&TCPConnections.Setting,
		&RCGIDIndex.Setting, &RCMTU.Setting, &RCGigabits.Setting, &RCTrafficClass.Setting,
		&RCServiceLevel.Setting, &RCPKeyIndex.Setting, &RCTimeout.Setting, &RCSharedQueue.Setting,

		&Networks.Setting,
		&GroupRank.Setting, &GroupSize.Setting, &GroupRoot.Setting, &GroupMembers.Setting, &GroupJob.Setting, &GroupListen.Setting,
	}
}
