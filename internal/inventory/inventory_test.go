package inventory

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/weft/weft/internal/cure"
)

var sample = []Device{{Name: "lo", Detail: "127.0.0.1/8"}, {Name: "eth0", Err: cure.With(ErrExcluded, "allow it")}}

func TestCollectorGetsDevicesAndNothingElse(t *testing.T) {
	var found []Device
	log := Collect(&found).Named("weft")
	log.Warn("other", zap.Error(ErrExcluded))
	Report(log, zap.DebugLevel, "tcp", func() []Device { return sample })
	require.Equal(t, sample, found)
}

func TestOrdinaryLogGetsTheCure(t *testing.T) {
	core, logs := observer.New(zap.InfoLevel)
	Report(zap.New(core), zap.DebugLevel, "tcp", func() []Device {
		t.Error("devices were listed for nobody")
		return nil
	})
	Report(zap.New(core), zap.InfoLevel, "tcp", func() []Device { return sample })
	passedOver := logs.FilterMessage("device passed over").All()
	require.Len(t, passedOver, 1)
	require.Equal(t, map[string]any{"name": "eth0", "error": ErrExcluded.Error(), "cure": "allow it"}, passedOver[0].ContextMap()["device"])
}
