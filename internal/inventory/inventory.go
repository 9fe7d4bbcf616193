// Package inventory is how a transport, as it opens, tells what it has found of each device.
// That goes to its log, where a user can read it and "weft info" can collect it, so the ops
// table needs no entry for it.
package inventory

import (
	"errors"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/weft/weft/internal/cure"
	"github.com/weft/weft/uct"
)

// ErrExcluded is the Err of a device that uct.Params.UseDevice refuses.
var ErrExcluded = errors.New("not among the allowed devices")

// Device is a network device, or an RDMA device or port.
type Device struct {
	Name string
	// Err says why it is passed over. If there is one, the other fields are zero.
	Err    error
	Cost   uct.Cost
	Detail string // such as its addresses
}

// MarshalLogObject makes d a field of a log.
func (d Device) MarshalLogObject(e zapcore.ObjectEncoder) error {
	e.AddString("name", d.Name)
	if d.Err == nil {
		e.AddString("detail", d.Detail)
		e.AddFloat64("bandwidth", d.Cost.Bandwidth)
		return nil
	}
	e.AddString("error", d.Err.Error())
	if advice := cure.Of(d.Err); advice != "" {
		e.AddString("cure", advice)
	}
	return nil
}

// Report logs each device at that level. It calls list only if the level is on.
func Report(log *zap.Logger, level zapcore.Level, transport string, list func() []Device) {
	if !log.Core().Enabled(level) {
		return
	}
	for _, d := range list() {
		event := "device found"
		if d.Err != nil {
			event = "device passed over"
		}
		log.Log(level, event, zap.String("transport", transport), zap.Object("device", d))
	}
}

// Collect returns a logger that appends to found each device that is reported to it, within
// the call of Report, and drops all else.
func Collect(found *[]Device) *zap.Logger { return zap.New(collector{found}) }

type collector struct{ found *[]Device }

func (collector) Enabled(zapcore.Level) bool          { return true }
func (c collector) With([]zapcore.Field) zapcore.Core { return c }
func (collector) Sync() error                         { return nil }

func (c collector) Check(e zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	return checked.AddCore(e, c)
}

func (c collector) Write(_ zapcore.Entry, fields []zapcore.Field) error {
	for _, f := range fields {
		if d, ok := f.Interface.(Device); ok {
			*c.found = append(*c.found, d)
		}
	}
	return nil
}
