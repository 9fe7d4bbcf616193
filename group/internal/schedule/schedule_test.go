package schedule

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/cpu"
	"github.com/weft/weft/internal/testenv"
)

var kinds = map[string]Kind{"sequential": Sequential, "tree": Tree, "chain": Chain, "pipeline": Pipeline}

func wantSteps(p Plan) int64 {
	n, k, log := int64(p.Members), p.Blocks, int64(math.Ceil(math.Log2(float64(p.Members))))
	if n == 1 {
		return 0
	}
	return map[Kind]int64{Sequential: k * (n - 1), Tree: k * log, Chain: k + n - 2, Pipeline: k + log - 1}[p.Kind]
}

// play gathers every member's own view of p, and returns what is wrong with them.
func play(p Plan) error {
	type arrival struct {
		step int64
		from int
	}
	// Each is by member and block: what the receiver expects, and what a sender does.
	expected, sent := make([]arrival, p.Members*int(p.Blocks)), make([]arrival, p.Members*int(p.Blocks))
	at := func(member int, block int64) int { return member*int(p.Blocks) + int(block) }
	var steps int64
	for member := range p.Members {
		last, newest, fed, c := int64(-1), int64(0), int64(0), p.Moves(member)
		for m, ok := c.Next(); ok; m, ok = c.Next() {
			wrong := func(what string) error { return fmt.Errorf("%+v: member %d, in %+v, %s", p, member, m, what) }
			if m.Step <= last {
				return wrong("moves twice")
			}
			last, newest, steps = m.Step, max(newest, m.Send.Block, m.Recv.Block), max(steps, m.Step+1)
			for _, t := range []Transfer{m.Send, m.Recv} {
				if t.Peer != Nobody && (t.Block >= p.Blocks || t.Block < 0 || t.Block <= newest-int64(p.Span()) || t.Peer >= p.Members) {
					return wrong("is out of range")
				}
			}
			if t := m.Send; t.Peer != Nobody {
				if fed = max(fed, t.Block); member != 0 && expected[at(member, t.Block)].step == 0 {
					return wrong("sends what it lacks")
				} else if member == 0 && t.Block != fed {
					return wrong("feeds out of order")
				} else if t.Peer == 0 || sent[at(t.Peer, t.Block)].step != 0 {
					return wrong("sends a duplicate")
				}
				sent[at(t.Peer, t.Block)] = arrival{m.Step + 1, member}
			}
			if t := m.Recv; t.Peer != Nobody {
				if member == 0 || expected[at(member, t.Block)].step != 0 {
					return wrong("expects a duplicate")
				}
				expected[at(member, t.Block)] = arrival{m.Step + 1, t.Peer}
			}
		}
	}
	for k := at(1, 0); k < len(sent); k++ {
		if sent[k].step == 0 || sent[k] != expected[k] {
			return fmt.Errorf("%+v: member %d expects block %d as %+v, and gets it as %+v", p, k/int(p.Blocks), k%int(p.Blocks), expected[k], sent[k])
		}
	}
	if steps != wantSteps(p) || steps != p.Steps() {
		return fmt.Errorf("%+v takes %d steps, claims %d, and should take %d", p, steps, p.Steps(), wantSteps(p))
	}
	return nil
}

func TestEveryBlockReachesEveryoneOnce(t *testing.T) {
	for name, kind := range kinds {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, uint64(kind)))
			for n := 1; n <= 40; n++ {
				for k := range int64(24) {
					require.NoError(t, play(Plan{kind, n, k + 1}))
				}
			}
			stride := testenv.Count(1, 17)
			if cpu.Race {
				stride = 41
			}
			for n := 1024; n > 40; n -= stride {
				require.NoError(t, play(Plan{kind, n, 1 + random.Int64N(16)}))
			}
			for range 8 {
				require.NoError(t, play(Plan{kind, 2 + random.IntN(1023), 50 + random.Int64N(200)}))
			}
		})
	}
	require.NoError(t, play(Plan{Pipeline, MaxMembers - 1, 2}))
	require.NoError(t, play(Plan{Pipeline, MaxMembers, 2}))
}

func TestStepsOfSixteenMembers(t *testing.T) {
	for kind, steps := range map[Kind]int64{Sequential: 3840, Tree: 1024, Chain: 270, Pipeline: 259} {
		require.Equal(t, steps, Plan{kind, 16, 256}.Steps())
		require.NoError(t, play(Plan{kind, 16, 256}))
	}
}

func TestParentAndStridesAreThoseOfTheTree(t *testing.T) {
	for member := 1; member < 100; member++ {
		c := Plan{Tree, 1024, 1}.Moves(member)
		m, _ := c.Next()
		require.Equal(t, Parent(member), m.Recv.Peer)
		m, _ = c.Next()
		require.Equal(t, member+FirstStride(member), m.Send.Peer)
	}
}

// Members of different releases must come to the same moves.
func TestMovesAreFixed(t *testing.T) {
	h := sha256.New()
	for kind := Sequential; kind <= Pipeline; kind++ {
		for n := 1; n < 36; n++ {
			for member := range n {
				c := Plan{kind, n, 13}.Moves(member)
				for m, ok := c.Next(); ok; m, ok = c.Next() {
					fmt.Fprintln(h, m.Step, m.Send.Peer, m.Send.Block, m.Recv.Peer, m.Recv.Block)
				}
			}
		}
	}
	require.Equal(t, "c768d4b21383b6e07ce4e0c8604c5dbd", fmt.Sprintf("%x", h.Sum(nil)[:16]))
}
