package ucpnet

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/ucp"
)

func TestBothHalvesOfAStreamSayThatThePeerHasClosed(t *testing.T) {
	dialed, accepted := endpoints(t, "tcp")
	require.NoError(t, accepted.Shutdown(t.Context()))
	for _, err := range []error{errOf(DialPeer(t.Context(), dialed, 7)), errOf(AcceptPeer(t.Context(), dialed, 7))} {
		require.ErrorIs(t, err, ucp.ErrPeerClosed)
		require.NotErrorIs(t, err, io.EOF)
	}
}
