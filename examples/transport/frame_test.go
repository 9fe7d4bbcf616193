//go:build linux

package transport_test

import (
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/am"
	"github.com/weft/weft/examples/transport"
	"github.com/weft/weft/uct"
)

// The suite does not know a transport's format, so the format is tested here.
func TestFrames(t *testing.T) {
	const (
		idAndHeader = "\x02\x01" + "\x0a\x09\x08\x07\x06\x05\x04\x03"
		golden      = "\x02\x00\x00\x00" + idAndHeader + "hi"
	)
	for name, c := range map[string]struct {
		next string
		want error
	}{
		"the end":            {"", io.EOF},
		"half a head":        {golden[:7], io.EOF},
		"half the data":      {golden[:15], io.EOF},
		"one byte too many":  {"\x01\x00\x01\x00" + idAndHeader, uct.ErrProtocol},
		"the largest length": {"\xff\xff\xff\xff" + idAndHeader, uct.ErrProtocol},
	} {
		t.Run("a frame, then "+name, func(t *testing.T) {
			var got []string
			var failure error
			up := uct.Upcalls{
				Receive: func(id am.ID, header uint64, data []byte) bool {
					got = append(got, fmt.Sprintf("%04x %016x %s", id, header, data))
					return true
				},
				Fail: func(err error) { failure = err },
			}
			iface, err := uct.Open(transport.Transport(), uct.Params{Accept: func(uct.EndpointOps) uct.Upcalls { return up }})
			require.NoError(t, err)
			defer func() { assert.NoError(t, iface.Close()) }()

			conn, err := net.Dial("unix", string(must(iface.Address())))
			require.NoError(t, err)
			defer conn.Close()
			for _, b := range []byte(golden + c.next) { // a stream may be cut anywhere
				must(conn.Write([]byte{b}))
				iface.Progress()
			}
			require.NoError(t, conn.Close())
			for deadline := time.Now().Add(patience); failure == nil && time.Now().Before(deadline); {
				iface.Progress()
			}
			assert.Equal(t, []string{"0102 030405060708090a hi"}, got)
			assert.ErrorIs(t, failure, c.want)
		})
	}
}
