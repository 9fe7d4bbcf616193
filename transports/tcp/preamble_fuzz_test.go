package tcp

import (
	"bytes"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/fuzztest"
	"github.com/weft/weft/internal/setting"
	"github.com/weft/weft/internal/version"
)

// caller is a peer whose bytes come in pieces.
type caller struct {
	trickle
	heard bytes.Buffer
}

func (c *caller) Read(b []byte) (int, error)  { return c.read(b, nil) }
func (c *caller) Write(b []byte) (int, error) { return c.heard.Write(b) }

// Either side takes exactly the preambles that it should, however they are cut, and reads nothing
// of the frames behind them.
func FuzzPreamble(f *testing.F) {
	self := identity{1, 2, 3}
	for _, p := range []preamble{{versions, self}, {versions, identity{}}, {versions, identity{9}}, {version.Range{Oldest: 7, Newest: 9}, self}} {
		f.Add(append(p.bytes(), chosen, 0xaa), []byte{0, 2, 0, 1})
	}
	for _, s := range []string{"", "weft-t", wantsTLS, wantsPlain, "\x16\x03\x01", "\x1b[2J\r\n"} {
		f.Add([]byte(s), []byte{})
	}
	f.Fuzz(func(t *testing.T, input, sizes []byte) {
		var named identity
		sound := len(input) >= preambleSize && bytes.HasPrefix(input, []byte(magic))
		if sound {
			rest := input[len(magic):]
			named, sound = identity(rest[2:]), max(rest[0], versions.Oldest) <= min(rest[1], versions.Newest)
		}
		try := func(role func(io.ReadWriter, identity) error, id identity, want bool, consumes int) {
			c := &caller{trickle: trickle{input: input, sizes: sizes}}
			err := role(c, id)
			require.Equal(t, want, err == nil, "%v", err)
			fuzztest.Printable(t, err)
			if want {
				require.Len(t, c.input, len(input)-consumes)
			}
			if want || c.heard.Len() > 0 {
				require.Equal(t, preamble{versions, id}.bytes(), c.heard.Bytes())
			}
		}
		try(greet, identity{}, sound, preambleSize)
		try(greet, self, sound && named == self, preambleSize)
		chose := len(input) > preambleSize && input[preambleSize] == chosen
		try(answer, self, sound && chose && (named == self || named == identity{}), preambleSize+1)
	})
}

func FuzzConnectionsSetting(f *testing.F) {
	for _, s := range []string{"", " Auto ", "8", "9", "0", "-1", "1\n2"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, value string) {
		const variable = "WEFT_TCP_CONNECTIONS"
		t.Setenv(variable, strings.ToValidUTF8(strings.ReplaceAll(value, "\x00", ""), "?"))
		n, err := setting.TCPConnections.Get()
		if err != nil {
			require.ErrorContains(t, err, variable)
			fuzztest.Printable(t, err)
			return
		}
		require.True(t, n >= 1 && n <= setting.MaxConnections, n)
		t.Setenv(variable, strconv.Itoa(n))
		again, err := setting.TCPConnections.Get()
		require.NoError(t, err)
		require.Equal(t, n, again)
	})
}
