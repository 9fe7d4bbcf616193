package ucp

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/fuzztest"
	"github.com/weft/weft/internal/wire"
)

// messageOf reads an id, a header and a length. If the id is of a transfer's envelope, that is the
// transfer's length, and its number follows. Otherwise some first bytes of the data do.
func messageOf(s *fuzztest.Script) note {
	n := note{id: anyID(s), header: s.Word()}
	size := s.Word()
	if slices.Contains([]am.ID{wire.IDStream, wire.IDOffer, wire.IDActiveStream, wire.IDActiveOffer}, n.id) {
		n.data = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint32(nil, uint32(s.Byte())), size)
	} else {
		n.data = bytes.Repeat([]byte{0xff}, int(size%4096))
		copy(n.data, s.Field())
	}
	return n
}

// Whatever a peer sends, the worker keeps to its buffers and budgets, ends every request, and serves
// its other peers.
func FuzzMessages(f *testing.F) {
	detached := binary.LittleEndian.AppendUint64([]byte{byte(wire.IDActiveStream), 0xff}, wire.Active{HeaderSize: 9, Detached: true}.Word())
	header := binary.LittleEndian.AppendUint64([]byte{byte(wire.IDHeader), 0xff}, 9<<32)
	f.Add([]byte{byte(wire.IDStream), 0, 40, 0, byte(wire.IDPiece), 0, 30, 0, byte(wire.IDAbort), 0, 0, 0})
	f.Add([]byte{byte(wire.IDOffer), 1, 200, 1, byte(wire.IDPiece), 1, 100, 0, byte(wire.IDPull), 0, 0, 0, byte(wire.IDClose), 0, 0, 0})
	f.Add(slices.Concat([]byte{byte(wire.IDActiveOffer), 1, 40, 1}, header, []byte{9, 0}, detached, []byte{9, 0, byte(wire.IDPiece), 0, 9, 0}))
	f.Add([]byte{byte(wire.IDOffer), 0, 0xff, 0, 0, 0, 0, 0xff, 0, 0, 0, 0, byte(wire.IDActiveOffer), 0, 0xff, 0, 0, 0, 2, 0, 0, 0, 0, 1})
	f.Add([]byte{0x82, 0, 32, 0, 0x83, 1, 40, 0, 0x86, 0, 32, 0, byte(wire.IDNotice), 0, 0, 0, byte(wire.IDFlush), 9, 0, 0})
	f.Fuzz(func(t *testing.T, program []byte) {
		ctx, l := testContext(t), selfListener(t)
		w := l.worker
		w.cfg.maxAM = 64 << 10
		bystander, other := selfPair(t, l)
		culprit, victim := selfPair(t, l)
		memory := make([]byte, 128)
		w.Handle(0, func(*ActiveMessage) {})
		w.HandleHeader(1, func(_ []byte, data *Message) { data.StartRecv(make([]byte, 16)) })
		w.Handle(2, (*ActiveMessage).Keep)
		requests := []Request{victim.StartRecv(Match{Tag: 1}, memory[:64]), victim.StartSend(0, make([]byte, 5000))}
		fuzztest.Bounded(t, int(w.cfg.maxAM)*len(program), func() {
			for s := fuzztest.Script(program); len(s) > 0; {
				inject(culprit, messageOf(&s))
				w.PollNotices(nil)
				require.LessOrEqual(t, w.Stats().UnexpectedBytes, 3*w.cfg.window+2*w.cfg.maxAM)
			}
		})
		inject(culprit, note{id: 99})
		for _, r := range requests {
			_, err := r.Wait(ctx)
			require.NotErrorIs(t, err, context.DeadlineExceeded, "a request hung")
			fuzztest.Printable(t, err)
		}
		fuzztest.Printable(t, victim.Err())
		require.Equal(t, make([]byte, 64), memory[64:])
		require.NoError(t, bystander.Send(ctx, 0, nil))
		_, err := other.Recv(ctx, Any(), nil)
		require.NoError(t, err)
	})
}
