package perftest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"

	"github.com/weft/weft/internal/perf"
)

// Absent is a transport that this system lacks.
type Absent struct {
	Transport string
	Reason    error
}

// RunWithPeer does j against a process of its own, on loopback. An overview that leaves the way
// open is done over each transport in turn, and those that the system lacks are returned. command
// makes a process that runs ServePeer. Each has ended when RunWithPeer returns.
func RunWithPeer(ctx context.Context, j Job, command func() *exec.Cmd, out Observer) ([]Absent, error) {
	h := host{loopback: true}
	jobs, absent, err := h.overEachTransport(j)
	if err != nil {
		return nil, err
	}
	b := newBudget(j, len(jobs))
	for _, j := range jobs {
		peer, err := perf.StartPeer(command())
		if err != nil {
			return nil, err
		}
		err = h.run(ctx, j, peer.Addr, b, out)
		if err = errors.Join(err, peer.Stop()); err != nil && len(jobs) > 1 {
			return nil, fmt.Errorf("%s: %w", j.Transport, err)
		} else if err != nil {
			return nil, err
		}
	}
	return absent, nil
}

func (h host) overEachTransport(j Job) (jobs []Job, absent []Absent, err error) {
	if j.Transport != "" {
		return []Job{j}, nil, h.probe(j)
	}
	if !j.IsOverview() || j.Devices != "" {
		return []Job{j}, nil, nil
	}
	var lacks []error
	for _, name := range Transports {
		j.Transport, j.Options.Transport = name, name
		switch err := h.probe(j); {
		case err == nil:
			jobs = append(jobs, j)
		case errors.Is(err, errors.ErrUnsupported):
			absent, lacks = append(absent, Absent{name, err}), append(lacks, err)
		default:
			return nil, nil, err
		}
	}
	if jobs == nil {
		return nil, nil, fmt.Errorf("no transport is available:\n%w", errors.Join(lacks...))
	}
	return jobs, absent, nil
}

// ServePeer is the body of RunWithPeer's process, given its standard input and output. It listens
// on loopback, writes the address as one line, and serves one client or until lifeline ends. A
// goroutine reads lifeline until then, even after ServePeer has returned.
func ServePeer(lifeline io.Reader, announce io.Writer) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, lifeline) // an error ends it as well as EOF does
		cancel()
	}()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(announce, l.Addr()); err != nil {
		return errors.Join(err, l.Close())
	}
	s := Server{Status: func(string) {}, host: host{loopback: true}}
	c, hello, err := s.awaitClient(ctx, l)
	if err == nil {
		_ = s.attend(ctx, c, hello, ipOf(l.Addr())) // the client has been told, and reports it
	} else if ctx.Err() == nil {
		return err
	}
	return nil
}
