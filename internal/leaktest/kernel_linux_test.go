package leaktest

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestReportsDescriptor(t *testing.T) {
	assert.Contains(t, verdict(t, 0, func() {
		fd, err := unix.MemfdCreate("forgotten", unix.MFD_CLOEXEC)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, unix.Close(fd)) })
	}), "memfd:forgotten")
}

func TestReportsMapping(t *testing.T) {
	assert.Regexp(t, "mapping .*memfd:weft-test", verdict(t, 0, func() {
		fd, err := unix.MemfdCreate("weft-test", unix.MFD_CLOEXEC)
		require.NoError(t, err)
		b, err := unix.Mmap(fd, 0, 4096, unix.PROT_READ, unix.MAP_SHARED)
		require.NoError(t, err)
		require.NoError(t, unix.Close(fd))
		t.Cleanup(func() { assert.NoError(t, unix.Munmap(b)) })
	}))
}

func TestIgnoresTheRuntimesPoller(t *testing.T) {
	assert.Empty(t, verdict(t, patience, func() {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		require.NoError(t, l.Close())
	}))
}
