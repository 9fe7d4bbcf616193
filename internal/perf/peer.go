package perf

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"
)

// stopGrace is how long Stop waits before it kills.
const stopGrace = 3 * time.Second

// Peer is a child process that runs Serve. It cannot outlive this process:
// however this one ends, the system closes the child's standard input.
type Peer struct {
	Addr string // where it listens

	cmd      *exec.Cmd
	lifeline io.Closer
	stderr   bytes.Buffer
}

// StartPeer starts cmd, whose standard streams must be unset, and waits until
// it listens or exits. To bound that wait, make cmd with a context.
func StartPeer(cmd *exec.Cmd) (*Peer, error) {
	p := &Peer{cmd: cmd}
	cmd.Stderr = &p.stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if p.lifeline, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start the peer: %w", err)
	}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return nil, errors.Join(fmt.Errorf("read the peer's address: %w", err), p.Stop())
	}
	p.Addr = strings.TrimSpace(line)
	return p, nil
}

// Stop ends the process and waits for it. If it failed, the error holds what it
// wrote to standard error. Call Stop once.
func (p *Peer) Stop() error {
	_ = p.lifeline.Close() // if the child misses this, it is killed
	kill := time.AfterFunc(stopGrace, func() { _ = p.cmd.Process.Kill() })
	defer kill.Stop()
	if err := p.cmd.Wait(); err != nil {
		return fmt.Errorf("peer: %w", WithOutput(err, p.stderr.Bytes()))
	}
	return nil
}

// WithOutput adds to the error of a process what it printed, if anything.
func WithOutput(err error, output []byte) error {
	if output = bytes.TrimSpace(output); len(output) > 0 {
		return fmt.Errorf("%w: %s", err, output)
	}
	return err
}
