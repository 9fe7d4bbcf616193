package am

import "math/bits"

const (
	minBuffer = 32      // capacity of the smallest class
	maxPooled = 4 << 20 // larger buffers are left to the collector
	maxIdle   = 8 << 20 // bound on the memory that a Pool holds unused
	overhead  = 48      // of a Buffer itself

	classes = 4*(22-5) + 1 // four to each doubling from minBuffer to maxPooled
)

// Buffer holds a received message beyond its handler's return.
type Buffer struct {
	data []byte
	pool *Pool // nil once released
	next *Buffer
}

// Bytes returns the contents, which are valid until Release.
func (b *Buffer) Bytes() []byte { return b.data }

// Release returns b to its pool. Only the pool's owner may call it, and once.
func (b *Buffer) Release() {
	p := b.pool
	if p == nil {
		panic("am: buffer released twice")
	}
	b.pool = nil
	if cap(b.data) > maxPooled {
		return
	}
	if p.idle+cap(b.data)+overhead > maxIdle {
		// Starting afresh keeps sizes that are out of use from filling the pool.
		*p = Pool{}
	}
	class, _ := classOf(cap(b.data))
	b.next, p.free[class] = p.free[class], b
	p.idle += cap(b.data) + overhead
}

// Pool recycles Buffers, so that a steady flow of messages allocates nothing.
// It keeps at most 8 MiB idle. The zero Pool is ready; it has one owner at a time.
type Pool struct {
	free [classes]*Buffer
	idle int
}

// Get returns a buffer of n unspecified bytes. Beyond 32 bytes, it takes at most
// a quarter more than n.
func (p *Pool) Get(n int) *Buffer {
	if n > maxPooled {
		return &Buffer{data: make([]byte, n), pool: p}
	}
	class, size := classOf(n)
	b := p.free[class]
	if b == nil {
		return &Buffer{data: make([]byte, n, size), pool: p}
	}
	p.free[class] = b.next
	p.idle -= size + overhead
	b.data, b.pool, b.next = b.data[:n], p, nil
	return b
}

// Keep returns a buffer with a copy of data.
func (p *Pool) Keep(data []byte) *Buffer {
	b := p.Get(len(data))
	copy(b.data, data)
	return b
}

// classOf returns the smallest class that holds n bytes, and its capacity.
func classOf(n int) (class, size int) {
	if n <= minBuffer {
		return 0, minBuffer
	}
	shift := bits.Len(uint(n-1)) - 3 // leaves the top three bits: 4 to 7
	top := (n - 1) >> shift
	return 4*(shift-3) + top - 3, (top + 1) << shift
}
