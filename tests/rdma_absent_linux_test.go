package tests

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/leaktest"
	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

// These tests need no RDMA device, and use none that there is.

func TestPlanSaysWhyRCCannotBeUsed(t *testing.T) {
	leaktest.Check(t)
	p := twoWorkers(t, "tcp", allow("rc,tcp"), func(c *ucp.Config) { c.Devices = loopback() })
	p.requireUsable()
	const reasons = "no RDMA device|libibverbs|without cgo|not among the allowed devices"
	for _, e := range []*ucp.Endpoint{p.a, p.b} {
		plan := e.Plan()
		require.Regexp(t, skipLine("rc", reasons), plan.String())
		i := slices.IndexFunc(plan.Skipped, func(s ucp.Skipped) bool { return s.Transport == "rc" })
		require.ErrorIs(t, plan.Skipped[i].Reason, errors.ErrUnsupported)
	}

	_, err := ucp.NewWorker(ucp.Config{Allow: "rc", Devices: loopback()})
	requireOpError(t, err, nil, errors.ErrUnsupported)
	require.Regexp(t, reasons, err.Error())
}

func TestProgramWithoutCgoSaysSo(t *testing.T) {
	testenv.Slow(t)
	program := filepath.Join(t.TempDir(), "plan")
	execute(t, ".", []string{"CGO_ENABLED=0"}, "go", "build", "-o", program, "./testdata/plan")
	require.Regexp(t, skipLine("rc", `without cgo \(CGO_ENABLED=0\)`), execute(t, ".", nil, program))
}

func TestMalformedRCSettings(t *testing.T) {
	for _, c := range []struct{ variable, value string }{
		{"WEFT_RC_GID_INDEX", "-1"},
		{"WEFT_RC_MTU", "1500"},
		{"WEFT_RC_MTU", "8192"},
		{"WEFT_RC_GBPS", "fast"},
		{"WEFT_RC_PKEY_INDEX", "65536"},
		{"WEFT_RC_SL", "16"},
		{"WEFT_RC_TRAFFIC_CLASS", "256"},
		{"WEFT_RC_TIMEOUT", "1s"},
		{"WEFT_RC_SRQ", "maybe"},
	} {
		run(t, c.variable+"="+c.value, func(t *testing.T) {
			t.Setenv(c.variable, c.value)
			w, err := ucp.NewWorker(config(""))
			if err == nil {
				closeAtEnd(t, w)
			}
			requireOpError(t, err, nil)
			require.ErrorContains(t, err, c.variable)
			require.ErrorContains(t, err, c.value)
		})
	}
}
