package tests

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/weft/weft/internal/fuzztest"
	"github.com/weft/weft/ucp"
)

func TestSecretsStayOutOfLogsErrorsAndPrints(t *testing.T) {
	core, logs := observer.New(zap.DebugLevel)
	eachExposed(t, small, func(t *testing.T, x exposed) {
		key, token := x.region.Key(), payload(9, 32)
		ticket, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(x.l.Ticket(), "weft1~"))
		require.NoError(t, err)
		e, err := x.wa.DialWith(x.ctx, x.l.Ticket(), ucp.DialOptions{Payload: token})
		require.NoError(t, err)

		shown := []any{x.l, e, x.region, x.remote, x.wa.Stats(), x.wb.Stats(), x.wa.Inspect(), x.wb.Inspect(), e.Plan(), e.Peer()}
		for _, wrong := range [][]byte{key[1:], key[:16], append(slices.Clone(key), 0), append(slices.Clone(key[:16]), ^key[16])} {
			shown = append(shown, errOf(e.Attach(x.ctx, wrong)))
		}
		shown = append(shown, x.remote.Put(x.ctx, token, small))
		require.NoError(t, x.region.Close())
		shown = append(shown, x.remote.Put(x.ctx, token, 0), errOf(e.Attach(x.ctx, key)))
		require.NoError(t, accept(t, x.l).Close())
		for _, entry := range logs.TakeAll() {
			shown = append(shown, entry.Message, entry.ContextMap())
		}
		text := fmt.Sprintf("%+v", shown) + fmt.Sprintln(shown...)
		for _, secret := range [][]byte{key, token, ticket[16:32]} {
			fuzztest.Discreet(t, text, secret)
		}
	}, func(c *ucp.Config) { c.Logger = zap.New(core) })
}
