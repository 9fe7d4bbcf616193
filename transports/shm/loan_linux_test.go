package shm

import (
	"bytes"
	"net"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/am"
	"github.com/weft/weft/uct"
)

// lender returns an endpoint whose peer, on the same interface, places what it receives.
func lender(t *testing.T, setting string, onPlace func()) (*server, uct.EndpointOps) {
	t.Setenv("WEFT_SHM_SINGLE_COPY", setting)
	s := newServer(t)
	s.place = func(_ am.ID, _ uint64, size int) []byte {
		onPlace()
		return make([]byte, size)
	}
	ep, err := s.Connect(s.address.bytes(), s.upcalls())
	require.NoError(t, err)
	require.NoError(t, ep.AMShort(0, 0, nil))
	s.until(t, func() bool { return len(s.received) > 0 })
	s.received = nil
	return s, ep
}

func TestLentBufferIsReadInPlace(t *testing.T) {
	data, ended := make([]byte, minLoan), false
	s, ep := lender(t, "always", func() { data[0] = 1 }) // only the receiver's own read can see that
	require.False(t, ep.ZcopyPays(minLoan-1))
	done := uct.Completion{Count: 1, Func: func(err error) { ended = err == nil }}
	require.Equal(t, uct.ErrInProgress, ep.AMZcopy(0, 0, []uct.Buffer{{Data: data}}, &done))
	s.until(t, func() bool { return ended })
	require.Equal(t, []string{string(data)}, s.received)
	require.EqualValues(t, 1, data[0])
}

func TestOwnerDoesNotSleepOnALoan(t *testing.T) {
	s, ep := lender(t, "always", func() {})
	data := bytes.Repeat([]byte{1}, minLoan)
	want := string(data)
	done := uct.Completion{Count: 1, Func: func(error) { clear(data) }}
	require.Equal(t, uct.ErrInProgress, ep.AMZcopy(0, 0, []uct.Buffer{{Data: data}}, &done))
	require.Equal(t, uct.ErrBusy, s.Arm())
	s.Progress()
	require.Zero(t, done.Count)
	require.Equal(t, []string{want}, s.received)
}

func TestClosedEndpointLendsNothing(t *testing.T) {
	_, ep := lender(t, "always", func() {})
	require.NoError(t, ep.Close())
	require.False(t, ep.ZcopyPays(minLoan))
	require.ErrorIs(t, ep.AMZcopy(0, 0, []uct.Buffer{{Data: make([]byte, minLoan)}}, nil), net.ErrClosed)
}

func TestLoansAreTriedUnlessTheSettingForbids(t *testing.T) {
	for setting, want := range map[string]bool{"": true, "Auto": true, "never": false} {
		s, ep := lender(t, setting, func() {})
		asked, data := false, make([]byte, 4*minLoan)
		for range (32 << 20) / len(data) {
			require.NoError(t, ep.AMShort(0, 0, data))
			s.until(t, func() bool { return len(s.received) > 0 })
			asked, s.received = asked || ep.ZcopyPays(len(data)), nil
		}
		require.Equal(t, want, asked, "%q", setting)
	}
}

func TestReadOfPeerMemoryIsWholeOrFails(t *testing.T) {
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	defer discard(sockets[0])
	defer discard(sockets[1])
	var fallbacks []string
	m := peerMemory{socket: sockets[0], fallback: func(reason string) { fallbacks = append(fallbacks, reason) }}
	require.True(t, m.Readable())

	page := unix.Getpagesize()
	source, err := unix.Mmap(-1, 0, 2*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	require.NoError(t, err)
	defer func() { require.NoError(t, unix.Munmap(source)) }()
	copy(source, "\x07\x07\x07\x07\x07\x07\x07\x07payload")
	require.NoError(t, unix.Mprotect(source[page:], unix.PROT_NONE))
	at := func(offset int) uint64 { return uint64(uintptr(unsafe.Pointer(&source[offset]))) }

	dst := make([]byte, len("payload"))
	word, ok := m.Read(dst, at(8), at(0))
	require.True(t, ok)
	require.Equal(t, "payload", string(dst))
	require.EqualValues(t, 0x0707070707070707, word)
	for _, bad := range [][2]uint64{{at(page - 3), at(0)}, {at(8), at(page)}, {0, 0}} {
		require.Empty(t, fallbacks)
		_, ok = m.Read(dst, bad[0], bad[1])
		require.False(t, ok)
		require.Equal(t, []string{"no-single-copy"}, fallbacks)
		fallbacks = nil
	}
}
