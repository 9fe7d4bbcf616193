package ucp

// accessWay is how a put, get or atomic is carried out.
type accessWay uint8

const (
	wayMapped accessWay = iota
	wayNative
	wayEmulated
	accessWays
)

// name is a plan's word for it.
func (w accessWay) name(kind requestKind) string {
	if w == wayNative && kind != kindAtomic {
		return "zcopy"
	}
	return [...]string{"mapped", "native", "emulated"}[w]
}

// way is l's for a region that its transport reaches itself.
func (l *lane) way(kind requestKind) accessWay {
	offered := kind == kindPut && l.ops.PutZcopy != nil || kind == kindGet && l.ops.GetZcopy != nil || kind == kindAtomic && l.hasAtomics()
	switch {
	case offered && l.resource.attr.Immediate:
		return wayMapped
	case offered && l.ops.Reclaim != nil:
		return wayNative
	}
	return wayEmulated
}

// way is l's for this region.
func (m *Remote) way(l *lane, kind requestKind) accessWay {
	if !l.accessor.soft.Native(&m.views[l.index]) {
		return wayEmulated
	}
	return l.way(kind)
}

// hasAtomics reports whether the transport's own are atomic with the target's processor.
func (l *lane) hasAtomics() bool { return l.ops.AtomicFetch != nil && !l.resource.attr.DeviceAtomics }
