package trace

import (
	"fmt"
	"os"
	"sync"
)

// Tracer records one process. Its methods may be called concurrently.
type Tracer struct {
	exited <-chan struct{}

	mu       sync.Mutex
	recorder recorder // nil once closed
}

// recorder is what a system provides.
type recorder interface {
	// report fills in all but the verdict.
	report() (Report, error)
	Exited() <-chan struct{}
	Close() error
}

// Attach starts to record the process with this id in the caller's PID namespace.
// The id of a thread stands for its whole process. The caller must close the Tracer.
//
// The error says what is missing. It matches [os.ErrPermission] without the privilege,
// [errors.ErrUnsupported] on a system or kernel that cannot trace, and
// [syscall.ESRCH] if there is no such process.
func Attach(pid int) (*Tracer, error) {
	r, err := attach(pid)
	if err != nil {
		return nil, fmt.Errorf("trace: attach to process %d: %w", pid, err)
	}
	return &Tracer{exited: r.Exited(), recorder: r}, nil
}

// Exited returns a channel that is closed if the process exits before the Tracer is closed.
// Report still works then, and a later process with the same id is not recorded.
func (t *Tracer) Exited() <-chan struct{} { return t.exited }

// Report returns all that has been recorded since Attach, and the recording goes on.
// The result is the caller's. After Close the error matches [os.ErrClosed].
func (t *Tracer) Report() (Report, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.recorder == nil {
		return Report{}, fmt.Errorf("trace: report: %w", os.ErrClosed)
	}
	r, err := t.recorder.report()
	if err != nil {
		return Report{}, fmt.Errorf("trace: report: %w", err)
	}
	r.Verdict = judge(r)
	return r, nil
}

// Close detaches, and discards the recording. It may be repeated.
func (t *Tracer) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.recorder
	if t.recorder = nil; r == nil {
		return nil
	}
	if err := r.Close(); err != nil {
		return fmt.Errorf("trace: close: %w", err)
	}
	return nil
}
