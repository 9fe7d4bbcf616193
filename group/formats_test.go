package group

import (
	"encoding/hex"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/group/internal/schedule"
	"github.com/weft/weft/internal/fuzztest"
	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

const (
	goldenSecret   = "07000000000000000000000000000000"
	goldenCard     = goldenSecret + "0100000068" + "03000000613a31"
	goldenPrefix   = "776566742067726f757000" + "0101"
	goldenGreeting = goldenPrefix + "01" + "JOB" + "01000000" + "02000000" + goldenCard
	goldenJob      = "ecabd5fc4e37512734a3777b246ad8e9"
)

func unhex(text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, "JOB", goldenJob))
	check(err)
	return b
}

func TestVersion1Bytes(t *testing.T) {
	c := card{secret{7}, "h", "a:1"}
	require.Equal(t, goldenJob, hex.EncodeToString(new(jobSecret("job"))[:]))
	require.Equal(t, unhex(goldenGreeting), greeting{roleJoin, jobSecret("job"), 1, 2, c}.bytes())
	require.Equal(t, []role{2, 3, 4}, []role{roleWatch, roleLink, roleEndpoint})
	require.Equal(t, unhex("00"+"02000000"+"03000000"+"05000000"), absence{2, []int{3, 5}}.bytes())
	require.Equal(t, unhex("0101"+"01000000"+goldenCard), rosterBytes([]card{c}))
	require.Equal(t, unhex("0100010000000000"+"041001"+"0000000000"), head{1<<16 + 1, schedule.Pipeline, 16, true}.append(nil))
	require.Equal(t, []Schedule{1, 2, 3, 4}, schedules[1:])
	require.Equal(t, 4080, maxInline)
	require.Equal(t, "\x02it has formed already", string(refusalBytes(errFormed)))
	require.Equal(t, "refused by the group: the dials have crossed", refusalMark+errCrossed.Error())
	for kind, err := range []error{io.EOF, &fault{ucp.ErrPeerLost, "EOF"}, &fault{ucp.ErrPeerClosed, "EOF"}} {
		require.Equal(t, []byte{9, 0, 0, 0, byte(kind), 'E', 'O', 'F'}, verdictBytes(&MemberError{9, "h", err}))
	}
	_, err := parseGreeting([]byte(greetingPrefix + "\x08\x09"))
	require.ErrorContains(t, err, "version 1, the other versions 8 to 9")
}

// Rank 1 is played in literal bytes.
func TestVersion1Conversation(t *testing.T) {
	ctx, root, w := watchdog(t), testenv.Address(), newWorker(t, ucp.Config{})
	var values [][]byte
	var got strings.Builder
	ended := async(func() error {
		g, err := Join(ctx, w, Config{Size: 2, Root: root, Job: "job"})
		if err != nil {
			return err
		}
		defer g.Close()
		values, err = g.Exchange(ctx, []byte{0xaa})
		err = errors.Join(err, g.Barrier(ctx), g.Multicast(ctx, []byte{0xcc}, MulticastOptions{Confirm: true}))
		m, receiveErr := g.Probe(ctx, 1)
		if err = errors.Join(err, receiveErr, m.CopyTo(ctx, &got)); err != nil {
			return err
		}
		return g.Barrier(ctx)
	})
	var e *ucp.Endpoint
	for err := ucp.ErrUnreachable; e == nil; {
		require.ErrorIs(t, err, ucp.ErrUnreachable)
		e, err = w.DialWith(ctx, root, ucp.DialOptions{Payload: unhex(goldenGreeting)})
	}
	hear := func(tag ucp.Tag) string {
		b, err := receiveWhole(ctx, e, tag, 1000)
		require.NoError(t, err)
		return hex.EncodeToString(b)
	}
	say := func(tag ucp.Tag, text string) { require.NoError(t, e.Send(ctx, tag, unhex(text))) }

	roster := hear(0)
	require.Regexp(t, "^0101"+"02000000"+".*"+goldenCard+"$", roster)
	say(0x0100000000000000, "01000000bb")
	require.Equal(t, "01000000aa", hear(0x0100000000000000))
	say(0x0100000000000000, "")
	require.Empty(t, hear(0x0100000000000000))
	require.Equal(t, "0100000000000000"+"021401"+"0000000000"+"cc", hear(0x0200000000000000))
	say(0x0400000000000000, "")
	say(0x0200000100000000, "0110000000000000"+"040c01"+"0000000000")
	say(0x0300000100000000, strings.Repeat("61", 4096))
	say(0x0300000100000001, "62")
	require.Empty(t, hear(0x0400000100000000))
	require.Empty(t, hear(0x0100000000000000))
	require.NoError(t, e.SendAM(ctx, 0, unhex(roster[12:44]), unhex("01000000"+"01"+"621b")))

	require.EqualError(t, <-ended, "group: barrier: rank 1 (h) b ")
	require.Equal(t, [][]byte{{0xaa}, {0xbb}}, values)
	require.Equal(t, strings.Repeat("a", 4096)+"b", got.String())
}

func FuzzDecoders(f *testing.F) {
	for _, seed := range [][]byte{
		unhex(goldenGreeting), absence{2, []int{3, 5}}.bytes(), rosterBytes([]card{{}, {}}), valuesBytes([][]byte{{1}, nil}),
		append(head{2, schedule.Tree, 20, false}.append(nil), 1, 2), head{1 << 40, schedule.Chain, 12, true}.append(nil), {1, 1, 0, 0, 1, 0},
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		fuzztest.Bounded(t, 64*len(b), func() {
			if hello, err := parseGreeting(b); err == nil {
				again, err := parseGreeting(hello.bytes())
				require.NoError(t, err)
				require.Equal(t, hello, again)
				require.Less(t, hello.rank, hello.size)
			}
			if cards, missing, err := parseLobby(b); err == nil && cards == nil {
				fuzztest.Printable(t, missing.err(func(int) string { return "" }, io.EOF))
			} else if err == nil {
				again, _, err := parseLobby(rosterBytes(cards))
				require.NoError(t, err)
				require.Equal(t, cards, again)
				fuzztest.Printable(t, cards[0].host)
			}
			if h, err := parseHead(b); err == nil {
				require.Equal(t, b[:10], h.append(nil)[:10])
				require.True(t, h.inline() || h.blocks() > 0)
			}
			if values, err := parseValues(nil, b, 2); err == nil {
				require.Equal(t, b[:len(valuesBytes(values))], valuesBytes(values))
			}
			if _, verdict, err := parseVerdict(b); err == nil {
				fuzztest.Printable(t, verdict)
			}
		})
	})
}
