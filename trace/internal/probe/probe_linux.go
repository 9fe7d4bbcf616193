package probe

import (
	"errors"
	"fmt"
	"os"

	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/trace/internal/kernel"
)

// Probe is attached to one process. Its methods are for one goroutine at a time, and not for after Close.
type Probe struct {
	assembler
	process *process
	links   []link.Link
	sweeper *link.Iter
	began   uint64
}

// Attach starts to record the process that has a thread with this id.
func Attach(id int, limits Limits) (*Probe, error) {
	types, err := kernel.LoadTypes()
	if err = errors.Join(kernel.CheckPrivilege(), err); err != nil {
		return nil, err
	}
	p := &Probe{assembler: assembler{types: types}}
	if err := p.attach(id, limits); err != nil {
		if errors.Is(err, unix.EPERM) {
			// The library's own words blame the limit on locked memory, which no longer applies.
			err = fmt.Errorf("the kernel refuses eBPF: CAP_BPF and CAP_PERFMON count only outside user namespaces, "+
				"and seccomp or a security module can overrule them: %w", os.ErrPermission)
		}
		return nil, errors.Join(err, p.Close())
	}
	p.types = nil // they are large
	return p, nil
}

func (p *Probe) attach(id int, limits Limits) (err error) {
	if _, err := p.types.Constant("bpf_func_id", "BPF_FUNC_sock_from_file"); err != nil { // the newest helper that is used here
		return fmt.Errorf("this kernel is older than Linux 5.11: %w", errors.ErrUnsupported)
	}
	if err = p.tables.create(limits); err != nil {
		return err
	}
	if p.process, err = p.find(id); err != nil {
		return err
	}
	seeder, err := p.iterator("task", (*code).seedThreads)
	if err != nil {
		return err
	}
	defer seeder.Close()
	if p.sweeper, err = p.iterator("task_file", (*code).sweepSockets); err != nil {
		return err
	}
	p.links = append(p.links, p.sweeper)
	// Each walk follows its hooks, so that whatever it is too early for causes an event.
	if err = p.hook(p.socketHooks()); err != nil {
		return err
	}
	if p.began, err = p.sweep(); err != nil {
		return err
	}
	if err = p.hook(threadHooks); err != nil {
		return err
	}
	_, err = walk(seeder)
	return err
}

func (p *Probe) hook(hooks []hook) error {
	for _, h := range hooks {
		l, err := p.tracepoint(h.tracepoint, h.body)
		if err != nil {
			return err
		}
		p.links = append(p.links, l)
	}
	return nil
}

type hook struct {
	tracepoint string
	body       func(*code)
}

// threadHooks has what ends a wait before what starts one.
var threadHooks = []hook{
	{"sched_switch", (*code).onSwitch},
	{"sched_wakeup", (*code).onWakeup},
	{"sched_wakeup_new", (*code).onWakeup},
}

// socketHooks lists those that this kernel has, with what forgets a socket before what finds one.
func (p *Probe) socketHooks() []hook {
	hooks := []hook{
		{"tcp_destroy_sock", (*code).onDestroy},
		{"tcp_probe", (*code).onSegment},
		{"tcp_retransmit_skb", (*code).onRetransmit},
		{"inet_sock_set_state", (*code).onState},
	}
	if _, err := p.types.Argument("sock_recv_length", "sock", 0); err == nil { // since Linux 6.3
		hooks = append(hooks, hook{"sock_recv_length", (*code).onUse}, hook{"sock_send_length", (*code).onUse})
	} else {
		hooks = append(hooks, hook{"tcp_rcv_space_adjust", (*code).onUse})
	}
	var reasons []int
	for _, name := range []string{"NETFILTER_DROP", "QDISC_DROP"} { // since Linux 5.18
		if reason, err := p.types.Constant("skb_drop_reason", "SKB_DROP_REASON_"+name); err == nil {
			reasons = append(reasons, reason)
		}
	}
	if reasons != nil {
		hooks = append(hooks, hook{"kfree_skb", func(c *code) { c.onDrop(reasons) }})
	}
	return hooks
}

// Process returns the id of the process in the caller's namespace, and the name that it had at first.
func (p *Probe) Process() (pid int, name string) {
	return int(p.target.PID), unix.ByteSliceToString(p.target.Name[:])
}

// Exited is closed when the process exits, unless the probe has been closed before.
func (p *Probe) Exited() <-chan struct{} { return p.process.exited }

// Close detaches, and frees all that the kernel holds.
func (p *Probe) Close() (err error) {
	for _, l := range p.links {
		err = errors.Join(err, l.Close())
	}
	if p.process != nil {
		err = errors.Join(err, p.process.close())
	}
	return errors.Join(err, p.tables.close())
}
