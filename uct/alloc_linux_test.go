package uct

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestOnlyTrustedRightsAreShared(t *testing.T) {
	var d Domain
	for a := range allAccess + 1 {
		r, err := d.Alloc(8, a)
		require.NoError(t, err)
		_, shared := r.Share()
		require.Equal(t, a == RemoteRead || a == RemoteRead|RemoteWrite || a == allAccess, shared, "rights %b", a)
		require.NoError(t, r.Close())
	}
}

func TestReadOnlyMappingFollowsItsOwnerAndCannotBeWritten(t *testing.T) {
	var d Domain
	r, err := d.Alloc(8, RemoteRead)
	require.NoError(t, err)
	fd, _ := r.Share()
	m, err := Map(fd, r.Describe())
	require.NoError(t, err)
	defer m.Close()
	copy(r.Bytes(), "followed")
	b, err := m.Span(0, 8, RemoteRead)
	require.NoError(t, err)
	require.Equal(t, "followed", string(b))

	reopened, err := unix.Open(fmt.Sprint("/proc/self/fd/", fd), unix.O_RDWR, 0)
	require.NoError(t, err)
	defer unix.Close(reopened)
	_, err = Map(reopened, Remote{Size: 8, Access: allAccess})
	require.ErrorIs(t, err, unix.EPERM)
	_, err = Map(fd, Remote{Size: 1 << 20, Access: RemoteRead})
	require.ErrorContains(t, err, "segment has")

	require.NoError(t, r.Close())
	_, err = m.Span(0, 8, RemoteRead)
	require.ErrorIs(t, err, ErrAccess)
}
