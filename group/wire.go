package group

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/setting"
	"github.com/weft/weft/internal/version"
	"github.com/weft/weft/internal/wire"
	"github.com/weft/weft/ucp"
)

// versions covers all that members say to each other, and the schedules.
var versions = version.Range{Oldest: 1, Newest: 1}

var order = binary.LittleEndian

// A tag is a kind in its top byte, then a multicast's root in 24 bits, and then a number.
const (
	tagLobby   ucp.Tag = iota << 56 // a report, a roster or a refusal
	tagRound                        // of a barrier or an exchange, with the round's number
	tagHead                         // begins a multicast
	tagBlock                        // with the low bits of the block's number
	tagConfirm                      // empty
)

// idVerdict is the active message by which a failure spreads. Its header is the recipient's secret.
const idVerdict am.ID = 0

var errMalformed = errors.New("a message is malformed")

// reader takes fields off a message. Past the end it gives zeros, and sets short.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.rest, r.short = nil, true
		return make([]byte, min(n, len(secret{})))
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) byte() byte     { return r.take(1)[0] }
func (r *reader) secret() secret { return secret(r.take(len(secret{}))) }

// number reads 4 bytes that must not be above limit.
func (r *reader) number(limit int) int {
	n := order.Uint32(r.take(4))
	if uint64(n) > uint64(limit) {
		r.rest, r.short = nil, true
		return 0
	}
	return int(n)
}

func (r *reader) rank() int              { return r.number(MaxMembers - 1) }
func (r *reader) field(limit int) []byte { return r.take(r.number(limit)) }

func (r *reader) err() error {
	if r.short {
		return errMalformed
	}
	return nil
}

func appendNumber(b []byte, n int) []byte { return order.AppendUint32(b, uint32(n)) }

func appendField[T string | []byte](b []byte, field T) []byte {
	return append(appendNumber(b, len(field)), field...)
}

// secret opens a room behind a member's door.
type secret [16]byte

func newSecret() (s secret) {
	rand.Read(s[:])
	return s
}

func jobSecret(job string) secret {
	sum := sha256.Sum256([]byte(greetingPrefix + job))
	return secret(sum[:])
}

// card is how to reach a member.
type card struct {
	secret  secret
	host    string // for messages
	address string // a host:port or a ticket
}

const (
	maxHost    = setting.MaxHostPort
	maxAddress = 7 << 10
	maxCard    = len(secret{}) + 4 + maxHost + 4 + maxAddress
)

func (c card) append(b []byte) []byte {
	return appendField(appendField(append(b, c.secret[:]...), c.host), c.address)
}

func (r *reader) card() card {
	return card{r.secret(), wire.ParseText(r.field(maxHost)), string(r.field(maxAddress))}
}

// role is what a dialer wants.
type role byte

const (
	roleJoin     role = 1 + iota // a place in the group that is forming; the connection becomes its link
	roleWatch                    // only to learn when the listener has gone
	roleLink                     // the group's own traffic
	roleEndpoint                 // the program's
)

const greetingPrefix = "weft group\x00"

// greeting is a dial's payload. Later versions may append to it.
type greeting struct {
	role       role
	secret     secret
	rank, size int
	card       card // if it joins
}

func (g greeting) bytes() []byte {
	b := append([]byte(greetingPrefix), versions.Oldest, versions.Newest, byte(g.role))
	return g.card.append(appendNumber(appendNumber(append(b, g.secret[:]...), g.rank), g.size))
}

func parseGreeting(payload []byte) (greeting, error) {
	rest, ours := strings.CutPrefix(string(payload), greetingPrefix)
	if !ours {
		return greeting{}, errors.New("this address admits only the members of a group")
	}
	r := reader{rest: []byte(rest)}
	if _, err := versions.Agree(version.Range{Oldest: r.byte(), Newest: r.byte()}); err != nil {
		return greeting{}, err
	}
	g := greeting{role(r.byte()), r.secret(), r.rank(), r.number(MaxMembers), r.card()}
	if g.role < roleJoin || g.role > roleEndpoint || g.rank >= g.size {
		return greeting{}, errMalformed
	}
	return g, r.err()
}

// The first byte of what a lobby says.
const (
	lobbyReport = iota
	lobbyRoster
	lobbyRefusal
)

// absence is whom a lobby still waits for.
type absence struct {
	count int
	first []int // at most maxNamed
}

const maxNamed = 16

func (a absence) bytes() []byte {
	b := appendNumber([]byte{lobbyReport}, a.count)
	for _, rank := range a.first {
		b = appendNumber(b, rank)
	}
	return b
}

func refusalBytes(reason error) []byte { return append([]byte{lobbyRefusal}, reason.Error()...) }

// rosterBytes has the version that the group is to speak, and the cards by rank.
func rosterBytes(cards []card) []byte {
	b := appendNumber([]byte{lobbyRoster, versions.Newest}, len(cards))
	for _, c := range cards {
		b = c.append(b)
	}
	return b
}

// parseLobby returns a roster or, if that is nil, an absence.
func parseLobby(b []byte) (cards []card, a absence, err error) {
	r := reader{rest: b}
	switch r.byte() {
	case lobbyReport:
		a.count = r.number(MaxMembers)
		for range min(a.count, maxNamed) {
			a.first = append(a.first, r.rank())
		}
		r.short = r.short || a.count == 0
	case lobbyRoster:
		v := r.byte()
		if _, err := versions.Agree(version.Range{Oldest: v, Newest: v}); err != nil {
			return nil, a, err
		}
		for n := r.number(MaxMembers); len(cards) < n && !r.short; {
			cards = append(cards, r.card())
		}
		r.short = r.short || cards == nil
	case lobbyRefusal:
		return nil, a, fmt.Errorf("%w: %s%s", ucp.ErrRejected, refusalMark, wire.ParseText(r.rest))
	default:
		return nil, a, fmt.Errorf("%w: its kind is %d", errMalformed, b[0])
	}
	return cards, a, r.err()
}
