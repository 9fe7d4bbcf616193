package tests

import (
	"context"
	"regexp"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/group"
	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/rdmo"
	"github.com/weft/weft/ucp"
	"github.com/weft/weft/ucpnet"
)

// startEverything leaves each kind of lasting goroutine running until the test ends.
func startEverything(ctx context.Context, t *testing.T) {
	p := connect(t, "tcp")
	p.inbox(1).pass(nil, nil)

	deciding := make(chan struct{})
	hesitant, err := p.wb.ListenWith(ucp.ListenOptions{Addr: anyPort, Authorize: func(ctx context.Context, _ ucp.Peer, _ []byte) error {
		close(deciding)
		<-ctx.Done()
		return nil
	}})
	require.NoError(t, err)
	async(func() error { return errOf(p.wa.Dial(ctx, hesitant.Addr().String())) })
	await(t, deciding)

	l, err := (&ucpnet.ListenConfig{Worker: p.wb}).Listen(ctx, "tcp", anyPort)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, l.Close()) })
	target, err := rdmo.Listen(p.wb, anyPort)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, target.Close()) })

	c := group.Config{Size: 2, Root: testenv.Address(), Job: "labels"}
	join := func(w *ucp.Worker, c group.Config) error {
		g, err := group.Join(ctx, w, c)
		if err == nil {
			t.Cleanup(func() { _ = g.Close() }) // the other member may have gone first
		}
		return err
	}
	first := async(func() error { return join(p.wb, c) })
	second := c
	second.Rank = 1
	require.NoError(t, join(p.wa, second))
	require.NoError(t, await(t, first))
}

func TestGoroutinesHaveTheirOwnLabelsAndNotTheirCallers(t *testing.T) {
	run(t, "tcp", func(t *testing.T) {
		pprof.Do(bounded(t), pprof.Labels("request", "the caller's"), func(ctx context.Context) { startEverything(ctx, t) })
		labelled := regexp.MustCompile(`(?m)^# labels: \{"weft":"(\w+)"\}$`)
		// One that has been started and has not yet run still has its creator's.
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			var profile strings.Builder
			require.NoError(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
			var roles []string
			for stack := range strings.SplitSeq(strings.TrimSpace(profile.String()), "\n\n") {
				if role := labelled.FindStringSubmatch(stack); role != nil {
					roles = append(roles, role[1])
				} else if strings.Contains(stack, module) && !strings.Contains(stack, module+"/tests.") {
					t.Errorf("no label:\n%s", stack)
				}
			}
			assert.Subset(t, roles, []string{"progress", "handler", "handshake", "tcp", "ucpnet", "rdmo", "group"})
		}, watchdog, grace)
	})
}
