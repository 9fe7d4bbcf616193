package uct

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSpanChecksEverything(t *testing.T) {
	var d Domain
	whole, err := d.Alloc(64, 0)
	require.NoError(t, err)
	defer whole.Close()
	r, err := d.Register(whole.Bytes()[4:20], RemoteRead|RemoteAtomic)
	require.NoError(t, err)
	for _, c := range []struct {
		offset int64
		n      int
		need   Access
		want   error
	}{
		{0, 16, RemoteRead, nil},
		{16, 0, RemoteRead, nil},
		{4, 8, RemoteAtomic, nil},
		{0, 4, RemoteAtomic, nil},
		{0, 8, RemoteAtomic, errAlign},
		{1, 16, RemoteRead, errBounds},
		{17, 0, RemoteRead, errBounds},
		{-1, 1, RemoteRead, errBounds},
		{1, math.MaxInt, RemoteRead, errBounds},
		{math.MaxInt64, 2, RemoteRead, errBounds},
		{0, 1, RemoteWrite, errRights},
	} {
		b, err := d.Find(r.Key()).Span(c.offset, c.n, c.need)
		require.Equal(t, c.want, err, "%+v", c)
		require.True(t, err != nil || cap(b) == c.n)
	}
	_, err = d.Find(Key{}).Span(0, 0, RemoteRead)
	require.ErrorIs(t, err, ErrAccess)
}

func TestCloseRecallsLoansAndClosesSlices(t *testing.T) {
	var d Domain
	whole, err := d.Alloc(64, RemoteRead)
	require.NoError(t, err)
	part, err := d.Register(whole.Bytes()[8:16], RemoteRead)
	require.NoError(t, err)
	recalled := 0
	kept, returned := Loan{Recall: func() { recalled++ }}, Loan{Recall: func() { t.Error("a returned loan was recalled") }}
	kept.Take(part)
	returned.Take(part)
	returned.Return()

	require.NoError(t, whole.Close())
	require.NoError(t, whole.Close())
	require.Equal(t, 1, recalled)
	require.Nil(t, d.Find(part.Key()))
	_, err = part.Span(0, 1, RemoteRead)
	require.ErrorIs(t, err, ErrAccess)
}

func TestBadRegions(t *testing.T) {
	var d Domain
	_, err := d.Alloc(-1, RemoteRead)
	require.ErrorContains(t, err, "-1 bytes")
	_, err = d.Alloc(math.MaxInt, RemoteRead)
	require.ErrorContains(t, err, "cannot allocate")
	_, err = d.Register(nil, 0x80)
	require.ErrorContains(t, err, "rights 0x80")
}

func TestKeyIsNeverPrinted(t *testing.T) {
	key := Key{0xab, 171}
	require.NotRegexp(t, "ab|171", fmt.Sprintf("%v %x %+v", key, key, Remote{Key: key}))
}
