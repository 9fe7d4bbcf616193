package uctperf

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/fuzztest"
	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/internal/setting"
	"github.com/weft/weft/uct"
)

// scripted is a transport on which a client connects, sends what the script says, and dies.
func scripted(script fuzztest.Script) uct.Transport {
	return uct.Transport{Name: "scripted", Open: func(p uct.Params) (uct.IfaceOps, error) {
		var up uct.Upcalls
		limits := uct.Limits{Short: uct.MinShort}
		return uct.IfaceOps{
			Query:     func() uct.IfaceAttr { return uct.IfaceAttr{AM: limits, Cost: uct.Cost{Bandwidth: 1}} },
			Address:   func() ([]byte, error) { return nil, nil },
			Reachable: func([]byte) error { return errors.ErrUnsupported },
			Connect:   func([]byte, uct.Upcalls) (uct.EndpointOps, error) { return uct.EndpointOps{}, errors.ErrUnsupported },
			Close:     func() error { return nil },
			Progress: func() int {
				switch {
				case up.Receive == nil:
					up = p.Accept(uct.EndpointOps{AMShort: func(am.ID, uint64, []byte) error { return nil }, Close: func() error { return nil }})
				case len(script) == 0:
					up.Fail(io.EOF)
				default:
					up.Receive(am.ID(script.Byte()), script.Word(), script.Field())
				}
				return 1
			},
		}, nil
	}}
}

func noteOf(id am.ID, number byte, p perf.Pattern) []byte {
	return append([]byte{byte(id), number, 1 + byte(len(uct.Key{})), byte(p)}, make([]byte, len(uct.Key{}))...)
}

func answerScript(t *testing.T, script []byte, verified bool) error {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	s, err := Open(scripted(script), setting.Filter{}, perf.Manner{Send: perf.Short, Wait: perf.Poll, Verify: verified})
	require.NoError(t, err)
	err = s.Answer(ctx, func(perf.Order) error { return nil })
	require.NoError(t, s.Close())
	require.NoError(t, ctx.Err(), "the server hung")
	return err
}

var misdeeds = map[string][]byte{
	"out of turn":                  noteOf(idEnd, 0, 0),
	"a stray message":              {byte(idOrder), 8, 1, 0},
	"unknown traffic pattern":      noteOf(idOrder, 8, 99),
	"count of messages received":   slices.Concat(noteOf(idOrder, 8, perf.ActiveStream), noteOf(idEnd, 3, 0)),
	"header is 5, not 0":           slices.Concat(noteOf(idOrder, 8, perf.ActivePingPong), []byte{byte(idData), 5, 0}),
	"not in the round":             slices.Concat(noteOf(idOrder, 8, perf.FetchAdd), noteOf(idRound, 200, 0)),
	"has no short atomic":          noteOf(idOrder, 8, perf.AddPingPong),
	"has at most 0 bytes, not 100": noteOf(idOrder, 100, perf.Put),
}

func TestServerNamesWhatAClientDidWrong(t *testing.T) {
	for want, script := range misdeeds {
		require.ErrorContains(t, answerScript(t, script, true), want)
	}
}

// Whatever a client sends, the server ends with a printable error when it has gone.
func FuzzServer(f *testing.F) {
	for _, script := range misdeeds {
		f.Add(script, true)
		f.Add(script, false)
	}
	f.Fuzz(func(t *testing.T, script []byte, verified bool) {
		err := answerScript(t, script, verified)
		require.Error(t, err)
		fuzztest.Printable(t, err)
	})
}
