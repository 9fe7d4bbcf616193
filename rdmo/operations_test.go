package rdmo

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

const large = 3 << 20 // goes by rendezvous on every transport

func TestAppendsOfEverySize(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		a, q := s.alloc(3*large), s.queue()
		var want []byte
		for k, size := range []int{0, 1, 8, 100, maxWhole, maxWhole + 1, 70_000, large, 3} {
			record := filled(byte(k+1), size)
			require.NoError(t, q.PostAppend(s.ctx, a.Log, record, 0))
			want = append(want, record...)
			clear(record)
			offset, err := q.Append(s.ctx, a.Log, filled(0xee, size), 0)
			require.NoError(t, err)
			require.EqualValues(t, len(want), offset)
			want = append(want, filled(0xee, size)...)
		}
		require.NoError(t, q.Flush(s.ctx))
		require.True(t, bytes.Equal(want, a.records()))
	})
}

func TestFullLogKeepsItsTailAndItsNeighbours(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		a, q := s.alloc(64), s.queue()
		a.Offset, a.Size = 16, TailSize+10
		require.NoError(t, errOf(q.Append(s.ctx, a.Log, []byte("1234567"), 0)))
		before := bytes.Clone(a.bytes)
		for _, size := range []int{4, maxWhole + 1, large} {
			err := errOf(q.Append(s.ctx, a.Log, filled(1, size), 0))
			require.ErrorIs(t, err, ErrFull)
			require.ErrorContains(t, err, "where 3 of 10 are left")
			require.Equal(t, before, a.bytes)
		}
		require.NoError(t, errOf(q.Append(s.ctx, a.Log, []byte("890"), 0)))
		require.Equal(t, "1234567890", string(a.records()))

		clear(a.bytes) // the application starts it afresh
		require.NoError(t, errOf(q.Append(s.ctx, a.Log, []byte("new"), 0)))
		require.Equal(t, "new", string(a.records()))
	})
}

func TestImpossibleLogsAreRefused(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		a, q := s.alloc(64), s.queue()
		id := a.Region
		for _, log := range []Log{
			{}, {Region: id + 1}, {id, -8, 0}, {id, 4, 0}, {id, 64, 0}, {id, 0, 7}, {id, 0, -1}, {id, 8, 57},
			{id, math.MaxInt64, 0}, {id, math.MinInt64, 0}, {id, 8, math.MaxInt64},
		} {
			require.ErrorIs(t, errOf(q.Append(s.ctx, log, []byte{1}, 0)), ucp.ErrAccess, "%v", log)
			require.ErrorIs(t, errOf(q.Wait(s.ctx, log, 0)), ucp.ErrAccess, "%v", log)
		}
		require.ErrorContains(t, errOf(q.Append(s.ctx, a.Log, []byte{1}, 2)), "unknown flags")
		require.ErrorContains(t, q.PostScatter(s.ctx, nil, posted), "unknown flags")
		a.requireBlank()

		copy(a.bytes, filled(0xff, TailSize))
		require.ErrorContains(t, errOf(q.Append(s.ctx, a.Log, []byte{1}, 0)), "the tail is 18446744073709551615")
	})
}

func TestScatterIsCheckedWhole(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		a, b, q := s.alloc(16), s.alloc(large), s.queue()
		for _, size := range []int{4, large - 1} {
			good := []Piece{{a.Region, 12, []byte("last")}, {b.Region, 1, filled(7, size)}, {a.Region, 16, nil}, {a.Region, 13, []byte("o")}}
			for _, bad := range []Piece{{a.Region, 16, []byte{1}}, {a.Region, -1, nil}, {b.Region + 1, 0, nil}, {a.Region, math.MaxInt64, []byte{1}}} {
				err := q.Scatter(s.ctx, append(good[:4:4], bad), 0)
				require.ErrorIs(t, err, ucp.ErrAccess)
				require.ErrorContains(t, err, "piece 4")
				a.requireBlank()
				b.requireBlank()
			}
			require.NoError(t, q.Scatter(s.ctx, nil, 0))
			require.NoError(t, q.PostScatter(s.ctx, good, 0))
			require.NoError(t, q.Flush(s.ctx))
			require.Equal(t, append(make([]byte, 12), "lost"...), a.bytes)
			require.True(t, bytes.Equal(slices.Concat([]byte{0}, filled(7, size), make([]byte, large-1-size)), b.bytes))
			clear(a.bytes)
			clear(b.bytes)
		}
	})
}

func TestFlushReportsEachFailureOnce(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		a, q := s.alloc(TailSize+4), s.queue()
		for _, record := range [][]byte{[]byte("ab"), []byte("xyz"), filled(1, large), []byte("cd")} {
			require.NoError(t, q.PostAppend(s.ctx, a.Log, record, 0))
		}
		require.NoError(t, q.PostScatter(s.ctx, []Piece{{}}, 0))
		require.ErrorIs(t, errOf(q.Append(s.ctx, Log{}, nil, 0)), ucp.ErrAccess, "which is not posted")
		var report *FlushError
		require.ErrorAs(t, q.Flush(s.ctx), &report)
		assert.EqualValues(t, 3, report.Failed)
		assert.EqualValues(t, 1, report.First)
		require.ErrorIs(t, report, ErrFull)
		require.NoError(t, q.Flush(s.ctx))
		require.Equal(t, "abcd", string(a.records()))
	})
}

func TestFenceHoldsBackAfterAFailure(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		data, commits, q := s.alloc(large), s.alloc(64), s.queue()
		write := func(offset int64, commit string) {
			require.NoError(t, q.PostScatter(s.ctx, []Piece{{data.Region, offset, filled(1, large)}}, 0))
			require.NoError(t, q.PostAppend(s.ctx, commits.Log, []byte(commit), Fence))
		}
		write(0, "a")
		require.NoError(t, errOf(s.Wait(s.ctx, commits.Log, 0)))
		require.True(t, bytes.Equal(filled(1, large), data.bytes), "the commit came before its data")

		write(1, "b")
		require.ErrorIs(t, q.Scatter(s.ctx, []Piece{{data.Region, 0, filled(2, large)}}, Fence), ErrFenced)
		require.NoError(t, errOf(q.Append(s.ctx, commits.Log, []byte("c"), 0)))
		require.ErrorIs(t, q.Flush(s.ctx), ucp.ErrAccess)
		write(0, "d")
		require.NoError(t, q.Flush(s.ctx))
		require.Equal(t, "acd", string(commits.records()))
	})
}

func TestReadersWaitForTheTail(t *testing.T) {
	testenv.Slow(t)
	eachSite(t, func(t *testing.T, s *site) {
		q := s.queue()
		for _, wait := range []func(context.Context, Log, int64) (int64, error){s.Wait, q.Wait} {
			a := s.alloc(64)
			for range maxWaits + 10 { // none of them is left behind
				require.ErrorIs(t, errOf(wait(within(t, 200*time.Microsecond), a.Log, 0)), context.DeadlineExceeded)
			}
			var tail int64
			woken := async(func() (err error) { tail, err = wait(s.ctx, a.Log, 0); return err })
			time.Sleep(moment)
			require.Empty(t, woken)
			require.NoError(t, errOf(q.Append(s.ctx, a.Log, []byte("abc"), 0)))
			require.NoError(t, <-woken)
			require.EqualValues(t, 3, tail)

			woken = async(func() error { return errOf(wait(s.ctx, a.Log, 3)) })
			time.Sleep(moment)
			require.NoError(t, s.Deregister(s.ctx, a.Region))
			require.ErrorIs(t, <-woken, ucp.ErrAccess)
		}
	})
}

// stall keeps a target that is alone at its desk from serving, until the result is called.
func (s *site) stall() (resume func()) {
	local, _ := s.service.(inProcess)
	if s.helper != nil {
		local.desk = s.helper.desk
	}
	local.desk.admitting.Lock()
	defer local.desk.admitting.Unlock()
	only := slices.Collect(maps.Keys(local.desk.owned))[0]
	only.mu.Lock()
	return only.mu.Unlock
}

func TestFlushThatIsCancelledLeavesTheFenceUp(t *testing.T) {
	for _, threshold := range []int{0, 1} {
		s := newSite(t, transports()[0], nil, ucp.Config{RendezvousThreshold: threshold})
		a, q := s.alloc(64), s.queue()
		resume := s.stall()
		require.NoError(t, q.PostAppend(s.ctx, Log{}, nil, 0))
		require.ErrorIs(t, q.Flush(within(t, moment)), context.DeadlineExceeded)
		resume()
		require.ErrorIs(t, errOf(q.Append(s.ctx, a.Log, []byte{1}, Fence)), ErrFenced)
		require.NoError(t, q.PostAppend(s.ctx, a.Log, []byte{1}, Fence))
		var report *FlushError
		require.ErrorAs(t, q.Flush(s.ctx), &report)
		require.EqualValues(t, 2, report.Failed)
		require.NoError(t, errOf(q.Append(s.ctx, a.Log, []byte{1}, Fence)))
		require.NoError(t, q.Flush(s.ctx))
	}
}

func TestCancelledCallsLeaveNothingBehind(t *testing.T) {
	s := newSite(t, transports()[0], nil, ucp.Config{})
	a, q, record := s.alloc(64), s.queue(), filled(1, large)
	var callers sync.WaitGroup
	for range maxWaits {
		callers.Go(func() {
			for range 5 {
				assert.ErrorIs(t, errOf(q.Wait(within(t, 2*time.Millisecond), a.Log, 0)), context.DeadlineExceeded)
			}
		})
	}
	callers.Wait()

	resume := s.stall()
	for len(q.link.strays.all) < 5 {
		require.ErrorIs(t, errOf(q.Append(within(t, time.Millisecond), a.Log, record, 0)), context.DeadlineExceeded)
	}
	resume()
	require.NoError(t, q.Flush(s.ctx))
	require.Empty(t, q.link.strays.all)
}

func TestEndedContextsLoseNothingThatWasPosted(t *testing.T) {
	for _, transport := range transports() {
		s := newSite(t, transport, nil, ucp.Config{MaxUnexpected: 4 << 10})
		a, q := s.alloc(1<<20), s.queue()
		resume := s.stall()
		require.NoError(t, q.PostAppend(s.ctx, Log{}, nil, 0))
		require.ErrorIs(t, q.Flush(within(t, moment)), context.DeadlineExceeded)
		var want []byte
		for k := 0; ; k++ {
			if err := q.PostAppend(within(t, moment), a.Log, []byte{byte(k)}, 0); err != nil {
				require.ErrorIs(t, err, context.DeadlineExceeded)
				break
			}
			want = append(want, byte(k))
			require.Less(t, k, 2*window, "nothing holds the writer back")
		}
		require.ErrorIs(t, q.PostAppend(within(t, moment), a.Log, filled(1, large), 0), context.DeadlineExceeded)
		resume()
		require.ErrorIs(t, q.Flush(s.ctx), ucp.ErrAccess)
		require.Equal(t, want, a.records())
	}
}

func TestRecordOverTheTargetsLimit(t *testing.T) {
	s := newSite(t, transports()[0], nil, ucp.Config{MaxAMSize: 1000})
	a, q := s.alloc(1<<20), s.queue()
	for _, size := range []int{1000, maxWhole + 1} {
		require.ErrorIs(t, errOf(q.Append(s.ctx, a.Log, filled(1, size), 0)), ucp.ErrTooLarge)
		require.ErrorIs(t, q.PostAppend(s.ctx, a.Log, filled(1, size), 0), ucp.ErrTooLarge)
	}
	require.NoError(t, errOf(q.Append(s.ctx, a.Log, filled(1, 1000-headSize), 0)))
	require.Len(t, a.records(), 1000-headSize)
}

func TestOperationsDoNotAllocate(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		a, q, record := s.alloc(1<<20), s.queue(), filled(1, 64)
		pieces := []Piece{{a.Region, 1 << 19, record}}
		var err error
		all := func() {
			err = cmp.Or(err, q.PostAppend(s.ctx, a.Log, record, 0), errOf(q.Append(s.ctx, a.Log, record, 0)),
				q.PostScatter(s.ctx, pieces, 0), q.Scatter(s.ctx, pieces, 0), q.Flush(s.ctx))
		}
		for range window {
			all()
		}
		allocs := testing.AllocsPerRun(200, all)
		require.NoError(t, err)
		if cpu.Race { // a sync.Pool then drops one in four of what it is given
			require.Less(t, allocs, 5.0)
		} else {
			require.Zero(t, allocs)
		}
	})
}
