package rc

import (
	"bytes"
	"errors"
	"runtime"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/atomics"
	"github.com/weft/weft/internal/rdmatest"
	"github.com/weft/weft/transports/rc/internal/verbs"
	"github.com/weft/weft/uct"
)

func TestMemoryThatIsMappedAgainIsNeverStale(t *testing.T) {
	const size = 64 << 10
	r := newRig(t)
	a, _ := r.pair()
	target := r.alloc(r.y, size)
	to := r.attach(a, target)
	var at unsafe.Pointer
	for round, flags := byte(0), 0; round < 6; round, flags = round+1, unix.MAP_FIXED {
		var err error
		at, err = unix.MmapPtr(-1, 0, at, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|flags)
		require.NoError(t, err)
		source := noise(unsafe.Slice((*byte)(at), size), round)
		region, err := r.x.params.Memory.Register(source[:size*int(round%3)/2], 0) // none, half or all
		require.NoError(t, err)
		require.NoError(t, r.do(func(done *uct.Completion) error { return a.PutZcopy(whole(source), to, done) }))
		require.True(t, bytes.Equal(source, target.Bytes()), "round %d", round)
		require.NoError(t, region.Close())
	}
	require.Empty(t, r.x.devices[0].registrations)
	require.NoError(t, unix.MunmapPtr(at, size))
}

func TestReadOnlyMemoryIsSentInPlace(t *testing.T) {
	r := newRig(t)
	a, b := r.pair()
	source, err := unix.Mmap(-1, 0, maxPayload, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	require.NoError(t, err)
	noise(source, 1)
	require.NoError(t, unix.Mprotect(source, unix.PROT_READ))
	region, err := r.x.params.Memory.Register(source, uct.RemoteRead)
	require.NoError(t, err)
	require.Equal(t, uct.ErrInProgress, a.AMZcopy(1, 0, whole(source), nil))
	require.NoError(t, region.Close(), "it waits until the device has read the memory")
	want := bytes.Clone(source)
	require.NoError(t, unix.Munmap(source))
	require.NoError(t, r.do(a.Flush))
	require.Equal(t, [][]byte{want}, b.inbox)
}

// limitLocking holds the test's goroutine to a memlock limit, even as root. It precedes
// opening a device, which the kernel ties to the opener's credentials.
func limitLocking(t *testing.T, size uint64) {
	runtime.LockOSThread() // capabilities belong to the thread, which ends with the test
	header, caps := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	require.NoError(t, unix.Capget(&header, &caps[0]))
	caps[0].Effective &^= 1 << unix.CAP_IPC_LOCK
	require.NoError(t, unix.Capset(&header, &caps[0]))
	var before unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_MEMLOCK, &before))
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: size, Max: before.Max}))
	t.Cleanup(func() { require.NoError(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &before)) })
}

func TestATinyMemlockLimitIsNamed(t *testing.T) {
	rdmatest.Port(t, Transport())
	limitLocking(t, 64<<10)
	_, err := uct.Open(Transport(), uct.Params{})
	require.ErrorIs(t, err, errors.ErrUnsupported)
	require.ErrorIs(t, err, unix.ENOMEM)
	require.ErrorContains(t, err, "2048 KiB more must be locked, and the memlock limit (ulimit -l) is 64 KiB")
}

func TestAtTheMemlockLimit(t *testing.T) {
	rdmatest.NeedVM(t) // other devices lock their queues too
	limitLocking(t, 3<<20)
	r := newRig(t)
	a, b := r.pair()
	large, small := r.alloc(r.y, 4<<20), r.alloc(r.y, 64<<10)
	err := r.do(func(done *uct.Completion) error { return a.Attach(large.Key(), new(uct.Remote), done) })
	require.ErrorIs(t, err, errors.ErrUnsupported, "so that emulate takes it over")
	require.ErrorContains(t, err, "memlock limit (ulimit -l) is 3072 KiB")

	to, source := r.attach(a, small), noise(r.alloc(r.x, 4<<20).Bytes()[:64<<10], 1)
	require.NoError(t, r.do(func(done *uct.Completion) error { return a.PutZcopy(whole(source), to, done) }), "it is copied instead")
	require.True(t, bytes.Equal(source, small.Bytes()))
	require.Equal(t, []string{"unregistered", "unregistered"}, r.fallbacks, "the target's large region, and the source")

	var refused *side
	for tries := 0; refused == nil; tries++ {
		require.Less(t, tries, 100)
		addr, err := r.y.address()
		require.NoError(t, err)
		s := new(side)
		if _, s.failure = r.x.connect(addr, s.upcalls()); s.failure == nil {
			r.next = nil
			r.until("the outcome", func() bool { return r.next != nil || s.failure != nil })
		}
		if s.failure != nil {
			refused = s
		}
	}
	require.ErrorContains(t, refused.failure, "memlock limit")
	for range 200 {
		r.send(a, make([]byte, maxPayload))
	}
	require.NoError(t, r.do(a.Flush))
	require.Len(t, b.inbox, 200)
}

// The device refuses the access and stops its queue pair, before the revocation is known.
func TestAccessesAroundARefusedOneTakeEffectOnce(t *testing.T) {
	r := newRig(t)
	a, b := r.pair()
	counter := r.alloc(r.y, 8)
	word := r.attach(a, counter)
	for round := range 3 {
		doomed := r.alloc(r.y, 8)
		to := r.attach(a, doomed)
		require.NoError(t, doomed.Close())
		before := a.inside.access.qp

		add := atomics.Instruction{Op: atomics.Add, Width: 8, Value: 1}
		a.BeginBatch()
		require.NoError(t, a.AtomicPost(add, word))
		require.NoError(t, a.PutShort([]byte{1}, to))
		require.NoError(t, a.AtomicPost(add, word))
		a.EndBatch()
		require.ErrorIs(t, r.do(a.Flush), uct.ErrAccess)
		require.EqualValues(t, 2*(round+1), counter.Bytes()[0])
		require.NotSame(t, before, a.inside.access.qp)
		require.ErrorIs(t, a.PutShort([]byte{1}, to), uct.ErrAccess, "now it is known")
	}
	r.talk(a, b)
}

func TestAPutIsNeverRepeatedInDoubt(t *testing.T) {
	r := newRig(t)
	a, _ := r.pair()
	doomed := r.alloc(r.y, 8)
	from, to := r.attach(a, doomed), r.attach(a, r.alloc(r.y, 8))
	require.NoError(t, doomed.Close())
	a.BeginBatch()
	get := r.start(func(done *uct.Completion) error { return a.GetShort(make([]byte, 8), from, done) })
	require.NoError(t, a.PutShort([]byte{1}, to))
	a.EndBatch()
	require.ErrorIs(t, r.wait(get), errInDoubt)
	require.ErrorIs(t, a.failure, errInDoubt)
}

func TestAWrongGuessAtARemoteKeyIsTheLast(t *testing.T) {
	r := newRig(t)
	a, b := r.pair()
	region := r.alloc(r.y, 8)
	to := r.attach(a, region)
	to.Remote.Private.(*attachment).key ^= 1
	require.NoError(t, a.PutShort([]byte{1}, to))
	r.until("both to fail", func() bool { return a.failure != nil && b.failure != nil })
	require.ErrorContains(t, a.failure, "remote access error")
	require.Equal(t, make([]byte, 8), region.Bytes())
}

func TestWhichRequestsARefusalLeavesInDoubt(t *testing.T) {
	// p and g are puts and gets on a live region, capitals on a revoked one, and ! signals.
	for queue, want := range map[string]uint64{"Ppp!": 1, "pP!p": 2, "PpP!P": 3, "P!pP": 1, "Gp!": 0, "PG!": 0, "P!G": 1, "pp!P": 0} {
		q := sendQueue{status: verbs.AccessDenied}
		for link := &q.head; queue != ""; queue = queue[1:] {
			if queue[0] == '!' {
				q.tail.Flags = verbs.Signalled
				continue
			}
			q.posted++
			q.tail = &request{number: q.posted, access: access{region: &attachment{revoked: queue[0] < 'a'}}}
			if queue[0]|' ' == 'g' {
				q.tail.Opcode = verbs.Read
			}
			*link, link = q.tail, &q.tail.next
		}
		require.Equal(t, want, q.lastSuspect())
		q.status = verbs.RetriesExceeded
		require.Zero(t, q.lastSuspect())
	}
}
