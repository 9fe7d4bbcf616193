package shm

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/memfd"
	"github.com/weft/weft/internal/ring"
	"github.com/weft/weft/uct"
)

// swept is both ends of a connection, on an interface that the test sweeps by hand.
type swept struct {
	*testing.T
	server
	iface    *iface
	from, to *endpoint
	file     int // the segment's
}

func newSwept(t *testing.T) *swept {
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	s := &swept{T: t, file: sealed(t, segmentSize, seals)}
	s.iface, err = newIface(uct.Params{Wake: func() {}, Fallback: func(string) {}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.iface.close()) })
	for k, e := range []**endpoint{&s.from, &s.to} {
		mem, err := memfd.Map(s.file, segmentSize, true)
		require.NoError(t, err)
		*e, err = s.iface.newEndpoint(sockets[k], mem, k == 0)
		require.NoError(t, err)
		(*e).reportTo(s.upcalls())
	}
	return s
}

var sweptMessage = strings.Repeat("ring", ring.MaxPayload/4)[1:]

func (s *swept) send(message string) { require.NoError(s, s.from.amShort(0, 0, []byte(message))) }

func (s *swept) expect(messages ...string) {
	for s.received = nil; s.to.in.Ready(); {
		s.to.in.Poll()
	}
	require.Equal(s, messages, s.received)
	s.to.arm()
}

// sweep reports whether the segment has a large message's memory afterwards.
func (s *swept) sweep() (holds bool) {
	s.iface.sweep()
	require.Eventually(s, s.iface.sweeper.rests, 30*time.Second, time.Millisecond)
	var st unix.Stat_t
	require.NoError(s, unix.Fstat(s.file, &st))
	return st.Blocks*512 >= int64(len(sweptMessage))
}

func TestIdleBulkAreaGivesItsPagesBack(t *testing.T) {
	s := newSwept(t)
	for range 3 {
		s.send(sweptMessage)
		s.send(sweptMessage[:100]) // too little to be reported unasked
		s.expect(sweptMessage, sweptMessage[:100])
		require.True(t, s.sweep(), "it was used just now")
		s.send("a small message is no use of it")
		require.False(t, s.sweep())
		s.expect("a small message is no use of it")
		require.Zero(t, s.iface.sweeper.swept.Len())
	}
}

func TestUnreadPayloadOutlastsSweeps(t *testing.T) {
	s := newSwept(t)
	s.send(sweptMessage)
	for range 3 {
		require.True(t, s.sweep())
	}
	s.expect(sweptMessage)
	require.False(t, s.sweep())
}

func TestBulkAreaIsLeftAloneWhileItIsReleased(t *testing.T) {
	s := newSwept(t)
	s.from.bulk.Store(bulkReleasing)
	require.Equal(t, uct.ErrNoResource, s.from.amShort(0, 0, []byte(sweptMessage)))
	require.Equal(t, uct.ErrNoResource, s.from.amShortIov(0, 0, [][]byte{[]byte(sweptMessage)}))
	s.send("small")
	s.expect("small")
	s.from.close()
	require.NoError(t, unix.Munmap(s.from.segment), "the segment is the goroutine's to unmap")
}

func TestOwnerSleepsThroughARelease(t *testing.T) {
	s := newSwept(t)
	woken := false
	s.iface.params.Wake = func() { woken = true }
	s.from.bulk.Store(bulkReleasing)
	retry := func() bool { return s.from.amShort(0, 0, []byte(sweptMessage)) == nil }
	require.False(t, retry())
	require.NoError(t, s.from.pendingAdd(&uct.Pending{Retry: retry}))
	for range 2 * coolAfter {
		require.Zero(t, s.iface.progress())
	}
	require.NoError(t, s.iface.arm())

	s.from.bulk.Store(bulkOffered)
	releaseAll([]offer{{s.from, s.from.out.Vacate()}}, make(chan struct{}))
	require.True(t, woken)
	require.Positive(t, s.iface.progress())
	s.iface.progress()
	require.Equal(t, []string{sweptMessage}, s.received)
}

func TestSendTakesAnOfferBack(t *testing.T) {
	s := newSwept(t)
	s.from.bulk.Store(bulkOffered)
	offers := []offer{{s.from, s.from.out.Vacate()}}
	s.send(sweptMessage)
	releaseAll(offers, make(chan struct{}))
	s.expect(sweptMessage)
}
