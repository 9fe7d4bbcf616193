package group

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/ucp"
)

func TestSizesThatDoNotFitGiveTheErrorsOfUCP(t *testing.T) {
	m := newTeam(t, 2, ucp.Config{})
	root, other := m.groups[0], m.groups[1]
	require.ErrorIs(t, errOf(root.Exchange(m.ctx, make([]byte, MaxValue+1))), ucp.ErrTooLarge)
	require.ErrorIs(t, root.MulticastFrom(m.ctx, bytes.NewReader(nil), maxMessage+1, MulticastOptions{}), ucp.ErrTooLarge)

	require.NoError(t, root.Multicast(m.ctx, payload(1, 100), MulticastOptions{}))
	message, err := other.Probe(m.ctx, 0)
	require.NoError(t, err)
	require.ErrorIs(t, message.Recv(m.ctx, make([]byte, 99)), ucp.ErrTruncated)
	require.NoError(t, message.Recv(m.ctx, make([]byte, 100)))
}
