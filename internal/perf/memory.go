package perf

import (
	"bytes"
	"context"
	"fmt"

	"github.com/weft/weft/ucp"
)

// memory is a region of one side's that the other works on. It lasts from run to
// run, so that a warm-up warms it.
type memory struct {
	key    []byte
	region *ucp.Region // the owner's view
	remote *ucp.Remote // the peer's
}

// lend makes s.lent ready for the run in hand.
func (s *side) lend() (err error) {
	m, size := &s.lent, s.manner.RegionSize(s.order)
	if m.region == nil || len(m.region.Bytes()) < size {
		if err := m.close(); err != nil {
			return err
		}
		if m.region, err = s.worker.Alloc(size, ucp.RemoteRead|ucp.RemoteWrite|ucp.RemoteAtomic); err != nil {
			return err
		}
		m.key = m.region.Key()
	}
	if s.shape.Mutual() {
		m.region.Bytes()[s.manner.MarkAt(len(s.out))] = Mark(0)
	}
	return nil
}

// borrow attaches the region that the peer has lent.
func (s *side) borrow(ctx context.Context, key []byte) (err error) {
	m := &s.borrowed
	if m.remote != nil && bytes.Equal(key, m.key) {
		return nil
	}
	if err := m.close(); err != nil {
		return err
	}
	m.key = key
	if m.remote, err = s.ep.Attach(ctx, key); err != nil {
		return fmt.Errorf("the peer's memory: %w", err)
	}
	return nil
}

func (m *memory) close() error {
	old := *m
	*m = memory{}
	switch {
	case old.region != nil:
		return old.region.Close()
	case old.remote != nil:
		return old.remote.Close()
	}
	return nil
}
