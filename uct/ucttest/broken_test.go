package ucttest_test

import (
	"bytes"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/am"
	"github.com/weft/weft/atomics"
	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/transports/self"
	"github.com/weft/weft/transports/tcp"
	"github.com/weft/weft/uct"
	"github.com/weft/weft/uct/ucttest"
)

// broken is a transport with one fault, and the test that must catch it.
type broken struct {
	name          string
	sound, faulty uct.Transport
	test, says    string
	hangs         bool // the symptom is that nothing happens
}

func TestBrokenTransportsAreCaught(t *testing.T) {
	testenv.Slow(t)
	for _, b := range slices.Concat(brokenMessages(), brokenMemory(), brokenConduct(t)) {
		t.Run(b.name, func(t *testing.T) {
			suite := ucttest.Suite{Transport: b.faulty, Seed: 1, PeerArgs: ucttest.ArgsToReach(t)}
			if b.hangs {
				suite.Patience = 500 * time.Millisecond
			}
			err := runOnly(t, suite, b.test).Err
			require.ErrorContains(t, err, b.says)

			suite.Transport, suite.Patience = b.sound, 0
			assert.NoError(t, runOnly(t, suite, b.test).Err, "without the fault")
		})
	}
}

func runOnly(t *testing.T, suite ucttest.Suite, name string) (last ucttest.Result) {
	t.Helper()
	suite.Only = func(candidate string) bool { return candidate == name }
	for r := range suite.Results() {
		last = r
	}
	require.Equal(t, name, last.Name, "%v", last.Err)
	return last
}

func on(base uct.Transport, name, test, says string, f fault) broken {
	return broken{name: name, sound: fault{}.on(base), faulty: f.on(base), test: test, says: says}
}

func (b broken) hanging() broken {
	b.hangs = true
	return b
}

func (b broken) mendedBy(sound uct.Transport) broken {
	b.sound = sound
	return b
}

type sender = func(id am.ID, header uint64, data []byte) error

// tenth replaces the tenth call of each endpoint's AMShort, which lets
// a connection be made first.
func tenth(instead func(send sender, id am.ID, header uint64, data []byte) error) fault {
	return fault{endpoint: func(ep *uct.EndpointOps) {
		send, calls := ep.AMShort, 0
		ep.AMShort = func(id am.ID, header uint64, data []byte) error {
			if calls++; calls == 10 {
				return instead(send, id, header, data)
			}
			return send(id, header, data)
		}
	}}
}

func brokenMessages() []broken {
	return []broken{
		on(self.Transport(), "reorders", "am/order", "in the order sent", fault{upcalls: func(up *uct.Upcalls) {
			receive, calls := up.Receive, 0
			var late func() bool
			up.Receive = func(id am.ID, header uint64, data []byte) bool {
				switch calls++; calls {
				case 10:
					data = bytes.Clone(data)
					late = func() bool { return receive(id, header, data) }
					return true
				case 11:
					defer late()
				}
				return receive(id, header, data)
			}
		}}),
		on(self.Transport(), "pulls what was not sent", "bare/am/pull", "in the order sent", fault{endpoint: func(ep *uct.EndpointOps) {
			ep.Pull = func(am.ID) (uint64, []byte, bool, bool) { return 0, nil, true, false }
		}}).mendedBy(fault{endpoint: func(ep *uct.EndpointOps) {
			ep.Pull = func(am.ID) (uint64, []byte, bool, bool) { return 0, nil, false, true }
		}}.on(self.Transport())),
		on(self.Transport(), "drops", "am/order", "in the order sent",
			tenth(func(sender, am.ID, uint64, []byte) error { return nil })),
		on(self.Transport(), "duplicates", "am/order", "in the order sent",
			tenth(func(send sender, id am.ID, header uint64, data []byte) error {
				_ = send(id, header, data)
				return send(id, header, data)
			})),
		on(self.Transport(), "corrupts", "am/short", "at byte 65535", fault{upcalls: func(up *uct.Upcalls) {
			receive := up.Receive
			up.Receive = func(id am.ID, header uint64, data []byte) bool {
				if len(data) == 64<<10 {
					data[len(data)-1]++
				}
				return receive(id, header, data)
			}
		}}),
		on(self.Transport(), "drops when full", "flow/exhaustion", "makes no progress", fault{endpoint: func(ep *uct.EndpointOps) {
			send := ep.AMShort
			ep.AMShort = func(id am.ID, header uint64, data []byte) error {
				if err := send(id, header, data); err != uct.ErrNoResource {
					return err
				}
				return nil
			}
		}}),
		on(self.Transport(), "overstates a limit", "am/short", "over the transport's limit",
			fault{iface: withAttr(func(a *uct.IfaceAttr) { a.AM.Short++ })}),
		on(self.Transport(), "ignores a limit", "bare/limits/oversize", "gave no error",
			fault{iface: withAttr(func(a *uct.IfaceAttr) { a.AM.Short-- })}),
		on(tcp.Transport(), "keeps the wrong bytes", "am/keep", "a kept buffer", fault{endpoint: func(ep *uct.EndpointOps) {
			var pool am.Pool
			ep.Keep = func(data []byte) *am.Buffer { return pool.Get(len(data)) }
		}}),
		on(tcp.Transport(), "flushes nothing", "bare/flush/endpoint", "Flush was done", fault{endpoint: func(ep *uct.EndpointOps) {
			ep.Flush = func(*uct.Completion) error { return nil }
		}}),
		on(tcp.Transport(), "starves a pending queue", "bare/pending/fairness", "entries to be retried", starving()).hanging(),
	}
}

// starving never retries what is queued on the hundredth endpoint to queue anything.
func starving() fault {
	queueing := 0
	return fault{endpoint: func(ep *uct.EndpointOps) {
		add, rank := ep.PendingAdd, 0
		ep.PendingAdd = func(p *uct.Pending) error {
			if rank == 0 {
				queueing++
				rank = queueing
			}
			if rank == 100 {
				return nil
			}
			return add(p)
		}
	}}
}

func brokenMemory() []broken {
	sound := soundDirect()
	trusting, careless, tearing := sound, sound, sound
	trusting.span = func(r *uct.Region, offset int64, n int, need uct.Access) ([]byte, error) {
		if offset >= 0 && offset < int64(len(r.Bytes())) {
			return r.Span(offset, min(n, len(r.Bytes())-int(offset)), need)
		}
		return r.Span(offset, n, need)
	}
	careless.span = func(r *uct.Region, offset int64, n int, _ uct.Access) ([]byte, error) { return r.Span(offset, n, 0) }
	tearing.apply = func(in atomics.Instruction, word []byte) uint64 {
		old := atomics.Instruction{Op: atomics.Or, Width: in.Width}.Apply(word)
		runtime.Gosched()
		atomics.Instruction{Op: atomics.Swap, Width: in.Width, Value: old + in.Value}.Apply(word)
		return old
	}
	return []broken{
		{"skips the bounds check", sound.transport(), trusting.transport(), "access/bounds", "gave no error", false},
		{"skips the rights check", sound.transport(), careless.transport(), "access/rights", "gave no error", false},
		{"tears an atomic", sound.transport(), tearing.transport(), "atomic/contended", "additions", false},
		on(sound.transport(), "ignores a fence", "fence/endpoint", "before a Fence", fault{endpoint: func(ep *uct.EndpointOps) {
			ep.Fence = func() error { return nil }
		}}),
		on(tcp.Transport(), "completes twice", "get/zcopy", "fired twice", fault{endpoint: func(ep *uct.EndpointOps) {
			get := ep.GetZcopy
			ep.GetZcopy = func(iov []uct.Buffer, from uct.Target, done *uct.Completion) error {
				return get(iov, from, &uct.Completion{Count: 1, Func: func(err error) { done.Done(err); done.Done(err) }})
			}
		}}),
		on(tcp.Transport(), "completes early", "put/zcopy", "when PutZcopy is done", fault{endpoint: func(ep *uct.EndpointOps) {
			put := ep.PutZcopy
			ep.PutZcopy = func(iov []uct.Buffer, to uct.Target, _ *uct.Completion) error {
				if err := put(iov, to, nil); err != uct.ErrInProgress {
					return err
				}
				return nil
			}
		}}),
		on(tcp.Transport(), "never completes", "get/short", "the completion of GetShort", fault{endpoint: func(ep *uct.EndpointOps) {
			get := ep.GetShort
			ep.GetShort = func(dst []byte, from uct.Target, _ *uct.Completion) error { return get(dst, from, nil) }
		}}).hanging(),
	}
}

var garbage []byte

func brokenConduct(t *testing.T) []broken {
	release := make(chan struct{})
	t.Cleanup(func() { close(release) })
	all := []broken{
		on(self.Transport(), "loses a wake-up", "wake/rounds", "to be woken", fault{params: func(p *uct.Params) {
			wake, calls := p.Wake, 0
			p.Wake = func() {
				if calls++; calls != 5000 {
					wake()
				}
			}
		}}).hanging(),
		on(tcp.Transport(), "never lets its owner sleep", "wake/idle", "Arm to succeed", fault{iface: func(ops *uct.IfaceOps) {
			ops.Arm = func() error { return uct.ErrBusy }
		}}).hanging(),
		on(tcp.Transport(), "never reports a dead peer", "failure/killed", "Fail to be called", fault{upcalls: func(up *uct.Upcalls) {
			up.Fail = func(error) {}
		}}).hanging(),
		on(tcp.Transport(), "serves a peer that is not admitted", "bare/security/admitted", "Attach gave no error", fault{upcalls: func(up *uct.Upcalls) {
			up.Admitted = nil
		}}),
		on(tcp.Transport(), "ignores TLS", "security/tls", "a dialer with", fault{
			params: func(p *uct.Params) { p.ServerTLS = nil }, upcalls: func(up *uct.Upcalls) { up.ClientTLS = nil },
		}).hanging(),
		on(self.Transport(), "fails twice", "bare/failure/closed", "Fail was called after Fail", fault{upcalls: func(up *uct.Upcalls) {
			fail := up.Fail
			up.Fail = func(err error) { fail(err); fail(err) }
		}}),
		on(self.Transport(), "allocates", "allocation/steady", "AMShort makes", fault{endpoint: func(ep *uct.EndpointOps) {
			send := ep.AMShort
			ep.AMShort = func(id am.ID, header uint64, data []byte) error {
				garbage = bytes.Clone(data)
				return send(id, header, garbage)
			}
		}}),
		on(self.Transport(), "leaks a goroutine", "close/iface", "left behind", fault{iface: func(*uct.IfaceOps) {
			go func() { <-release }()
		}}).hanging(),
		on(self.Transport(), "blocks", "am/short", "a call has not returned",
			tenth(func(sender, am.ID, uint64, []byte) error { <-release; return nil })).hanging(),
		on(self.Transport(), "panics", "am/short", "panic: out of cheese",
			tenth(func(sender, am.ID, uint64, []byte) error { panic("out of cheese") })),
	}
	if runtime.GOOS == "linux" {
		all = append(all, on(self.Transport(), "leaks a descriptor", "close/iface", os.DevNull, fault{iface: func(*uct.IfaceOps) {
			if f, err := os.Open(os.DevNull); err == nil {
				t.Cleanup(func() { _ = f.Close() })
			}
		}}).hanging(), on(self.Transport(), "leaks a mapping", "close/iface", "mapping", fault{params: func(*uct.Params) {
			// Nobody could map it, so it has no descriptor.
			if r, err := new(uct.Domain).Alloc(1, uct.RemoteWrite); err == nil {
				t.Cleanup(func() { _ = r.Close() })
			}
		}}).hanging())
	}
	return all
}
