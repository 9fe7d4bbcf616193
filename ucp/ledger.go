package ucp

// A ledger counts what one lane has carried. Lines are fixed, so that counting is two additions.
type ledger [ledgerLines]count

type count struct{ operations, bytes uint64 }

func (c *count) add(bytes int) {
	c.operations++
	c.bytes += uint64(bytes)
}

// Each kind of traffic has a run of lines, one for each of its protocols. The short one is first.
const (
	sentTagged     = 0
	sentActive     = sentTagged + len(sendProtocols)
	receivedTagged = sentActive + len(sendProtocols)
	receivedActive = receivedTagged + len(receiveProtocols)
	issuedPuts     = receivedActive + len(receiveProtocols)
	issuedGets     = issuedPuts + int(accessWays)
	issuedAtomics  = issuedGets + int(accessWays)
	ledgerLines    = issuedAtomics + int(accessWays)
)

var (
	sendProtocols = [...]string{"eager-short", "eager-copy", "eager-zcopy", "rendezvous-copy", "rendezvous-zcopy"}
	// A receiver cannot tell whether the sender copied its pieces.
	receiveProtocols = [...]string{"eager-short", "eager", "rendezvous"}
)

// line returns p's place among sendProtocols. No rendezvous is short.
func (p protocol) line() int {
	if p.rendezvous {
		return int(layoutZcopy + p.layout)
	}
	return int(p.layout)
}

// tally counts a send or an access that has succeeded.
func (e *Endpoint) tally(r *request) {
	switch r.kind {
	case kindSend:
		run := sentTagged
		if r.channel == &e.active {
			run = sentActive
		}
		r.protocol.route.lanes[0].ledger[run+r.protocol.line()].add(len(r.header) + r.size)
	case kindPut:
		l := r.protocol.route.lanes[0]
		l.ledger[issuedPuts+int(r.remote.way(l, kindPut))].add(r.size)
	case kindGet:
		l := r.protocol.route.lanes[0]
		l.ledger[issuedGets+int(r.remote.way(l, kindGet))].add(r.size)
	case kindAtomic:
		e.lane.ledger[issuedAtomics+int(r.remote.way(e.lane, kindAtomic))].add(r.size)
	}
}

// line returns a transfer's.
func (a *arrival) line() int {
	line := receivedTagged + 1
	if a.channel == &a.from.active {
		line = receivedActive + 1
	}
	if a.manner&cameOffered != 0 {
		line++
	}
	return line
}

// tally counts a transfer that has come, as far as it was wanted. A header has been counted before.
func (a *arrival) tally(l *lane) { l.ledger[a.line()].add(a.got.Prefix) }

func (l *ledger) merge(other *ledger) {
	for k, c := range other {
		l[k].operations += c.operations
		l[k].bytes += c.bytes
	}
}

// report appends the lines that are not zero to s.
func (l *ledger) report(transport string, s *EndpointStats) {
	add := func(to *[]Traffic, op string, line int, protocol string) {
		if c := l[line]; c != (count{}) {
			*to = append(*to, Traffic{Op: op, Transport: transport, Protocol: protocol, Count: c.operations, Bytes: c.bytes})
		}
	}
	messages := func(to *[]Traffic, op string, run int, protocols []string) {
		for k, name := range protocols {
			add(to, op, run+k, name)
		}
	}
	accesses := func(kind requestKind, run int) {
		for way := range accessWays {
			add(&s.Sent, opNames[kind], run+int(way), way.name(kind))
		}
	}
	messages(&s.Sent, "tag", sentTagged, sendProtocols[:])
	messages(&s.Sent, "am", sentActive, sendProtocols[:])
	accesses(kindPut, issuedPuts)
	accesses(kindGet, issuedGets)
	accesses(kindAtomic, issuedAtomics)
	messages(&s.Received, "tag", receivedTagged, receiveProtocols[:])
	messages(&s.Received, "am", receivedActive, receiveProtocols[:])
}
