package probe

import (
	"errors"

	"github.com/cilium/ebpf"
)

// Limits are the numbers of entries in the tables.
type Limits struct{ Threads, Sockets, Ports uint32 }

// tables are allocated in full when they are made.
type tables struct {
	totals  *ebpf.Map
	threads *ebpf.Map
	sockets *ebpf.Map
	live    *ebpf.Map // from the address of a socket that still exists to the rest of its socketKey
	ports   *ebpf.Map // the set of network namespaces and ports where the process has listened
}

// create leaves what it has made to close, even if it fails.
func (t *tables) create(limits Limits) (err error) {
	table := func(name string, kind ebpf.MapType, key, value int16, entries uint32) (m *ebpf.Map) {
		if err == nil {
			m, err = ebpf.NewMap(&ebpf.MapSpec{Name: "weft_" + name, Type: kind, KeySize: uint32(key), ValueSize: uint32(value), MaxEntries: entries})
		}
		return m
	}
	t.totals = table("totals", ebpf.PerCPUArray, 4, totalsSize, 1)
	t.threads = table("threads", ebpf.Hash, 8, threadSize, limits.Threads)
	t.sockets = table("sockets", ebpf.Hash, socketKeySize, socketSize, limits.Sockets)
	t.live = table("live", ebpf.Hash, 8, 8, limits.Sockets)
	t.ports = table("ports", ebpf.Hash, 16, 8, limits.Ports)
	return err
}

func (t *tables) close() error {
	return errors.Join(t.totals.Close(), t.threads.Close(), t.sockets.Close(), t.live.Close(), t.ports.Close())
}

// values reads a table. It goes by batches, since a walk
// from key to key starts over when a program deletes the one that it is at.
func values[K, V any](table *ebpf.Map) (all []V, err error) {
	const batch = 256
	keys, some := make([]K, batch), make([]V, batch)
	var cursor ebpf.MapBatchCursor
	for {
		n, err := table.BatchLookup(&cursor, keys, some, nil)
		if all = append(all, some[:n]...); errors.Is(err, ebpf.ErrKeyNotExist) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
	}
}
