package emulate_test

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/atomics"
	"github.com/weft/weft/transports/shm"
	"github.com/weft/weft/uct"
)

func TestRendezvousOutlivesBothDisconnects(t *testing.T) {
	overShmAndTCP(t, func(r *rig) {
		ours, theirs := r.connect()
		sent, received, buf := newOutcome(), newOutcome(), make([]byte, 4)
		require.NoError(r, r.b.TagRecv(&uct.TagRecv{Buf: buf, Done: func(_ uct.TagInfo, err error) { received.Done(err) }}))
		require.Equal(r, uct.ErrInProgress, ours.TagRendezvous(0, nil, []uct.Buffer{{Data: []byte("late")}}, &sent.Completion))
		require.NoError(r, ours.Disconnect())
		require.NoError(r, theirs.Disconnect())
		require.NoError(r, r.await(sent))
		require.NoError(r, r.await(received))
		require.Equal(r, "late", string(buf))
	})
}

func TestLastFlushCoversAnswersToThePeer(t *testing.T) {
	overShmAndTCP(t, func(r *rig) {
		told := false
		r.b.up.Disconnected = func() { told = true }
		ours, theirs := r.connect()
		_, at := r.expose(ours, 4<<20)
		got := newOutcome()
		require.Equal(r, uct.ErrInProgress, ours.GetZcopy([]uct.Buffer{{Data: make([]byte, 4<<20)}}, at, &got.Completion))
		require.NoError(r, theirs.Disconnect())
		r.until(func() bool { return ours.Disconnect() == nil })
		r.until(func() bool { return told })
		require.NoError(r, r.run(theirs.Flush))
		require.NoError(r, theirs.Close())
		require.NoError(r, r.await(got))
	})
}

func TestRefusedInterfaceFlushLosesNoError(t *testing.T) {
	overShmAndTCP(t, func(r *rig) {
		first, _ := r.connect()
		second, _ := r.connect()
		revoked, at := r.expose(first, 8)
		_, busy := r.expose(second, 8)
		require.NoError(r, revoked.Close())
		require.NoError(r, first.PutShort([]byte{1}, at))
		for second.GetShort(make([]byte, 1), busy, nil) == uct.ErrInProgress {
			r.b.Progress()
		}
		require.Equal(r, uct.ErrNoResource, r.a.Flush(&newOutcome().Completion))
		require.ErrorIs(r, r.run(r.a.Flush), uct.ErrAccess)
		require.NoError(r, r.run(r.a.Flush))
	})
}

func TestRequestDoesNotOvertakeThePairing(t *testing.T) {
	for _, early := range []bool{true, false} {
		overShmAndTCP(t, func(r *rig) {
			admitted := newOutcome()
			var ends [2]uct.EndpointOps
			var addrs [2][]byte
			for k, s := range []*side{&r.a, &r.b} {
				var err error
				s.up.Accepted = func([]byte) { admitted.Done(nil) }
				ends[k], err = s.NewEndpoint(s.up)
				require.NoError(r, err)
				addrs[k], err = ends[k].Address()
				require.NoError(r, err)
			}
			connecting := ends[max(0, bytes.Compare(addrs[0], addrs[1]))]
			if early {
				require.NoError(r, connecting.Request(nil))
			}
			require.NoError(r, ends[0].ConnectTo(addrs[1]))
			require.NoError(r, ends[1].ConnectTo(addrs[0]))
			if !early {
				require.NoError(r, connecting.Request(nil))
			}
			require.NoError(r, r.await(admitted))
			require.Empty(r, append(r.a.accepted, r.b.accepted...))
		})
	}
}

func TestEndpointInAdmissionHoldsUpNoOther(t *testing.T) {
	overShmAndTCP(t, func(r *rig) {
		asked := false
		r.b.up.Requested = func([]byte) { asked = true }
		ours, theirs := r.connect()
		require.NoError(r, ours.Request(nil))
		r.until(func() bool { return asked })
		require.NoError(r, r.b.Fence())
		require.NoError(r, theirs.Reject(nil))
		require.NoError(r, r.b.Fence())
	})
}

func TestReclaimCancelsAnAttach(t *testing.T) {
	overShmAndTCP(t, func(r *rig) {
		ours, _ := r.connect()
		region, err := r.b.memory.Alloc(8, readWrite)
		require.NoError(r, err)
		defer region.Close()
		attached, remote := newOutcome(), new(uct.Remote)
		require.Equal(r, uct.ErrInProgress, ours.Attach(region.Key(), remote, &attached.Completion))
		ours.Reclaim(&attached.Completion)
		require.Equal(r, []error{uct.ErrCanceled}, attached.fired)
		r.expose(ours, 8) // its answer comes after the first's
		require.Zero(r, remote.Size)
		require.Zero(r, attached.Count)
	})
}

func TestReclaimSparesWhatItsCallbackStarts(t *testing.T) {
	overShmAndTCP(t, func(r *rig) {
		ours, _ := r.connect()
		_, at := r.expose(ours, 8)
		done := &uct.Completion{Count: 1}
		done.Func = func(error) {
			done.Count, done.Func = 1, func(error) {}
			require.Equal(r, uct.ErrInProgress, ours.TagRendezvous(0, nil, nil, done))
		}
		require.Equal(r, uct.ErrInProgress, ours.GetShort(make([]byte, 1), at, done))
		ours.Reclaim(done)
		require.Equal(r, 1, done.Count)
	})
}

func TestAbortFromAFailingCompletion(t *testing.T) {
	overShmAndTCP(t, func(r *rig) {
		ours, theirs := r.connect()
		_, at := r.expose(ours, 8)
		second := newOutcome()
		first := &uct.Completion{Count: 1, Func: func(error) {
			ours.Abort()
			require.Len(r, second.fired, 1)
		}}
		require.Equal(r, uct.ErrInProgress, ours.GetShort(make([]byte, 1), at, first))
		require.Equal(r, uct.ErrInProgress, ours.GetShort(make([]byte, 1), at, &second.Completion))
		require.NoError(r, theirs.Close())
		require.Error(r, r.await(second))
		require.Empty(r, r.a.failures)
	})
}

// A mailbox that its owner empties must not get a word twice.
func TestMappedWordIsStoredOnce(t *testing.T) {
	over(t, shm.Transport(), func(r *rig) {
		ours, _ := r.connect()
		region, err := r.b.memory.Alloc(8, readWrite)
		require.NoError(r, err)
		defer region.Close()
		at := uct.Target{Remote: new(uct.Remote)}
		require.NoError(r, r.run(func(done *uct.Completion) error { return ours.Attach(region.Key(), at.Remote, done) }))

		var stop atomic.Bool
		var owner sync.WaitGroup
		twice := 0
		owner.Go(func() {
			for n, last := 1, uint64(0); !stop.Load(); n++ {
				if got := (atomics.Instruction{Op: atomics.Swap, Width: 8}).Apply(region.Bytes()); got != 0 {
					if got == last {
						twice++
					}
					last = got
				}
				if n%4096 == 0 {
					runtime.Gosched()
				}
			}
		})
		word := make([]byte, 8)
		for n := uint64(1); n < 1_000_000; n++ {
			binary.NativeEndian.PutUint64(word, n)
			if err = ours.PutShort(word, at); err != nil {
				break
			}
		}
		stop.Store(true)
		owner.Wait()
		require.NoError(r, err)
		require.Zero(r, twice)
	})
}
