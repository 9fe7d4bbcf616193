package shm

import (
	"errors"
	"math/bits"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/uct"
)

func (s *server) connectToSelf(t *testing.T) uct.EndpointOps {
	ep, err := s.Connect(s.address.bytes(), s.upcalls())
	require.NoError(t, err)
	return ep
}

func TestMappingsStayWithinTheQuotas(t *testing.T) {
	for name, c := range map[string]struct {
		quota *usage
		limit usage
	}{
		"an endpoint's regions": {&endpointQuota, usage{3, 1 << 20}},
		"an endpoint's bytes":   {&endpointQuota, usage{100, 3 * 4096}},
		"a process's regions":   {&processQuota, usage{3, 1 << 20}},
		"a process's bytes":     {&processQuota, usage{100, 3 * 4096}},
	} {
		t.Run(name, func(t *testing.T) {
			leaktest.Check(t)
			defer func(old usage) { *c.quota = old }(*c.quota)
			*c.quota = c.limit
			s := newServer(t)
			key, ep, other := s.alloc(t, 4096).Key(), s.connectToSelf(t), s.connectToSelf(t)
			var last *attachment
			for range 3 {
				last = startAttach(t, ep, key)
				require.NoError(t, s.finish(t, last))
			}
			require.ErrorIs(t, s.finish(t, startAttach(t, ep, key)), errors.ErrUnsupported)
			require.Equal(t, c.quota == &processQuota, s.finish(t, startAttach(t, other, key)) != nil)

			ep.Detach(&last.remote)
			last = startAttach(t, ep, key)
			require.NoError(t, s.finish(t, last))
			require.NoError(t, errors.Join(ep.Close(), other.Close()))
			ep.Detach(&last.remote)
			require.Zero(t, process.usage)
		})
	}
}

func TestQuotasFitTheAddresses(t *testing.T) {
	for addressBits, want := range map[int]int64{39: 128 << 30, 42: 1 << 40, 47: 32 << 40, 48: 32 << 40} {
		ofEndpoint, ofProcess := quotasFor(addressBits)
		require.Equal(t, usage{32768, want}, ofProcess)
		require.Equal(t, usage{4096, want / 8}, ofEndpoint)
	}
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	stack := regexp.MustCompile(`(?m)^(\w+)-.*\[stack\]$`).FindSubmatch(maps)
	require.NotNil(t, stack)
	top, err := strconv.ParseUint(string(stack[1]), 16, 64)
	require.NoError(t, err)
	require.Equal(t, bits.Len64(top), addressBits())
}

func TestFullBacklogIsNamed(t *testing.T) {
	a := newAddress()
	door, err := listenSocket("@" + a.socketName())
	require.NoError(t, err)
	defer discard(door)
	require.NoError(t, unix.Listen(door, 0)) // which leaves room for one
	s := newServer(t)
	_, err = s.Connect(a.bytes(), s.upcalls())
	require.NoError(t, err)
	_, err = s.Connect(a.bytes(), s.upcalls())
	require.ErrorIs(t, err, unix.EAGAIN)
	require.ErrorContains(t, err, "too many connections wait")
}

// The flooders' sockets are filled before every call of Progress, so a call that read until
// they were empty would show in the count of events.
func TestFloodOfPacketsStarvesNobody(t *testing.T) {
	const flooders = 70 // more than one poll returns
	for _, kind := range []string{"bells", "attaches"} {
		t.Run(kind, func(t *testing.T) {
			leaktest.Check(t)
			s := newServer(t)
			key, packet := s.alloc(t, 8).Key(), ding
			if kind == "attaches" {
				packet = slices.Concat([]byte{packetAttach}, key[:])
			}
			var sockets []int
			progress, calls := s.Progress, 0
			s.Progress = func() int {
				for _, socket := range sockets {
					_, _ = unix.Read(socket, make([]byte, 16))                    // an answer, if there is one
					for k := 0; k < 16 && send(socket, packet, nil) == nil; k++ { //nolint:revive // up to 16
					}
				}
				calls++
				n := progress()
				require.LessOrEqual(t, n, 2*flooders)
				return n
			}
			for range flooders {
				sockets = append(sockets, s.enter(t))
				progress()
			}
			s.works(t)
			require.NoError(t, s.finish(t, startAttach(t, s.connectToSelf(t), key)))
			require.Less(t, calls, 30)
			require.Empty(t, s.failures)
		})
	}
}

func TestPeerThatAttachesAndNeverReadsIsDropped(t *testing.T) {
	leaktest.Check(t)
	s := newServer(t)
	socket, packet := s.enter(t), append([]byte{packetAttach}, make([]byte, len(uct.Key{}))...)
	s.until(t, func() bool {
		_ = send(socket, packet, nil) // fails once it has been dropped
		return len(s.failures) > 0
	})
	require.ErrorIs(t, s.failures[0], unix.EAGAIN)
	s.works(t)
}
