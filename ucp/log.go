package ucp

import (
	"errors"
	"net"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Connections and selections are logged, and nothing that happens for each operation.

// log writes an event of e's. fields is called only if the level is enabled.
func (e *Endpoint) log(level zapcore.Level, event string, fields func() []zap.Field) {
	if entry := e.worker.cfg.log.Check(level, event); entry != nil {
		entry.Write(append([]zap.Field{zap.Stringer("peer", e.peer.Addr), zap.String("peer_id", e.peer.ID)}, fields()...)...)
	}
}

func (e *Endpoint) logConnected() {
	e.log(zap.InfoLevel, "endpoint connected", func() []zap.Field {
		return []zap.Field{zap.Stringer("local", e.peer.LocalAddr), zap.String("transport", e.lane.resource.name),
			zap.Int("lanes", len(e.lanes)), zap.Bool("tls", e.peer.TLS != nil)}
	})
	e.log(zap.DebugLevel, "plan chosen", func() []zap.Field {
		p := e.Plan()
		routes, skips := make([]loggedRoute, len(p.Routes)), make([]loggedSkip, len(p.Skipped))
		for k, r := range p.Routes {
			routes[k] = loggedRoute(r)
		}
		for k, s := range p.Skipped {
			skips[k] = loggedSkip(s)
		}
		return []zap.Field{zap.Objects("routes", routes), zap.Objects("skipped", skips)}
	})
}

func (e *Endpoint) logEnded() {
	level, event, cause := zap.InfoLevel, "endpoint closed", zap.Skip()
	if errors.Is(e.err, ErrPeerLost) {
		level, event, cause = zap.WarnLevel, "peer lost", zap.Error(e.err)
	} else if e.err != net.ErrClosed {
		event = "peer closed"
	}
	e.log(level, event, func() []zap.Field {
		return []zap.Field{zap.Duration("age", e.worker.now()-e.connectedAt), zap.Int("unfinished", e.unfinished.Len()), cause}
	})
}

func (m *Remote) logAttached() {
	e := m.endpoint
	e.log(zap.DebugLevel, "region attached", func() []zap.Field {
		fields := []zap.Field{zap.Int64("bytes", m.shape.Size), zap.String("transport", e.lane.resource.name)}
		for _, kind := range []requestKind{kindPut, kindGet, kindAtomic} {
			fields = append(fields, zap.String(opNames[kind], m.way(e.lane, kind).name(kind)))
		}
		return fields
	})
}

type loggedRoute Route

func (r loggedRoute) MarshalLogObject(enc zapcore.ObjectEncoder) error {
	enc.AddString("op", r.Op)
	enc.AddInt("min_size", r.MinSize)
	enc.AddString("protocol", r.Protocol)
	zap.Strings("transports", r.Transports).AddTo(enc)
	return nil
}

type loggedSkip Skipped

func (s loggedSkip) MarshalLogObject(enc zapcore.ObjectEncoder) error {
	if enc.AddString("transport", s.Transport); s.Device != "" {
		enc.AddString("device", s.Device)
	}
	enc.AddString("reason", s.Reason.Error())
	return nil
}
