package verify

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/atomics"
)

func TestEveryFlippedBitIsFound(t *testing.T) {
	for size := range 26 {
		r, b := Run{Number: 3, Size: size}, make([]byte, size)
		r.Write(b, 7)
		require.NoError(t, r.Check(b, 7))
		for bit := range 8 * size {
			b[bit/8] ^= 1 << (bit % 8)
			require.ErrorIs(t, r.Check(b, 7), ErrDamaged)
			b[bit/8] ^= 1 << (bit % 8)
		}
	}
}

func TestIntactBytesInTheWrongPlaceAreFound(t *testing.T) {
	r, b := Run{Number: 3, Size: 8192}, make([]byte, 8192)
	r.Write(b, 7)
	for name, err := range map[string]error{
		"another message's": r.Check(b, 7+256),
		"another run's":     Run{Number: 4, Size: r.Size}.Check(b, 7),
		"pages exchanged":   r.Check(slices.Concat(b[4096:], b[:4096]), 7),
		"cut short":         r.Check(b[:8184], 7),
	} {
		require.ErrorIs(t, err, ErrDamaged, name)
	}
	b[4099]++
	require.ErrorContains(t, r.Check(b, 7), "at byte 4099 of 8192")
}

func TestAuditFindsAnAccessThatIsLost(t *testing.T) {
	for _, a := range []Audit{
		{Run: Run{Size: 21}, Put: true},
		{Run: Run{Size: 4}, Atomic: atomics.Add}, {Run: Run{Size: 8}, Atomic: atomics.Add},
		{Run: Run{Size: 4}, Atomic: atomics.Swap}, {Run: Run{Size: 8}, Atomic: atomics.CompareAndSwap},
	} {
		a.Round = 4
		region := make([]byte, 128)
		for access := range 10 {
			if access%a.Round == 0 {
				require.NoError(t, a.Advance(region, uint64(access)))
			}
			if a.Put {
				a.Load(a.place(region, access), access)
				continue
			}
			old := a.Instruction(access).Apply(a.place(region, access))
			require.NoError(t, a.CheckFetch(old, access))
			require.ErrorIs(t, a.CheckFetch(old, access+1), ErrDamaged)
		}
		require.ErrorIs(t, a.Advance(region, 11), ErrDamaged)
	}
}

func TestAuditRefusesACountOutsideTheRound(t *testing.T) {
	a, region := Audit{Run: Run{Size: 8}, Round: 2}, make([]byte, 16)
	require.NoError(t, a.Advance(region, 0))
	require.NoError(t, a.Advance(region, 2))
	for _, accesses := range []uint64{1, 5, math.MaxUint64} {
		require.ErrorContains(t, a.Advance(region, accesses), "not in the round")
	}
}
