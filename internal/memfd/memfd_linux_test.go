package memfd

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestSegmentIsNotExecutableIfTheKernelCanSealThat(t *testing.T) {
	trial, err := unix.MemfdCreate("trial", unix.MFD_CLOEXEC|unix.MFD_NOEXEC_SEAL)
	can := err == nil
	if can {
		require.NoError(t, unix.Close(trial))
	}
	const size = 100
	own, fd, err := Create(size, true)
	require.NoError(t, err)
	defer unix.Close(fd)
	defer Unmap(own)
	has, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	require.NoError(t, err)
	require.Equal(t, can, has&unix.F_SEAL_EXEC != 0)

	peers, err := Map(fd, size, true)
	require.NoError(t, err)
	defer Unmap(peers)
	peers[size-1] = 1
	require.EqualValues(t, 1, own[size-1])
}
