package tcp

const (
	// unwatchAfter is the number of events in a row, with no sleep between, after
	// which the focused connection leaves the driver's set.
	unwatchAfter = 8
	// coolAfter is the number of Progress calls for which an event counts as recent.
	coolAfter = 64
)

// focus picks the cheapest way to spin. With one active connection, that is to
// read its socket directly; and taking the socket out of the epoll set spares the
// kernel a chain of wake-ups for each packet. With several, it is to ask the driver.
type focus struct {
	conn    *conn // had the last event; nil if none had one lately
	streak  int
	idle    int
	crowded int // counts down from when a second connection was active
}

// saw records an event on c.
func (f *focus) saw(c *conn) {
	f.idle = 0
	if c != f.conn {
		if f.conn != nil {
			f.crowded = coolAfter
		}
		f.relax()
		f.conn = c
	}
	if f.streak++; f.streak >= unwatchAfter && f.crowded == 0 {
		c.unwatch()
	}
}

// relax gives the focused connection back to the driver.
func (f *focus) relax() {
	f.streak = 0
	if f.conn != nil {
		f.conn.watch()
	}
}

func (f *focus) age() {
	f.crowded = max(f.crowded-1, 0)
	if f.idle++; f.idle > coolAfter {
		f.relax()
		f.conn = nil
	}
}

// drop forgets c, which has ended.
func (f *focus) drop(c *conn) {
	if f.conn == c {
		f.conn = nil
	}
}
