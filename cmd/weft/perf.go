package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weft/weft/internal/perf/perftest"
	"github.com/weft/weft/internal/program"
)

func perfCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "perf [server-address]",
		Short: "Measure latency, message rate and bandwidth",
		Long: `Measure between two processes, with the tests and the main flags of ucx_perftest.

With an address, weft perf is the client of the server there. Without one it starts
its own peer on loopback, unless --server, --listen, -p or -c makes it the server.
A server does one client's job and ends. It admits anyone who can reach its port.

With no -t, it measures tag_lat and tag_bw from 8 B to 16 MiB; against its own peer,
over each transport in turn. Latency is one way, and MB is 2^20 bytes.

` + perfTestList(),
		Example: `  weft perf                                     an overview of this machine
  weft perf -t tag_bw --sizes 8..4m --verify    a sweep, with every byte checked
  weft perf -t put_lat -x shm                   one transport, without ucp
  weft perf -t tag_lat -c 0 --peer-cpus 1       with both processes pinned

  weft perf -p 7000 -c 0                        on one host, and on another:
  weft perf node1 -p 7000 -c 0 -t tag_lat -s 8 -f -v`,
		Args:              atMost(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := newPerfFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		run, err := f.choose(args)
		if err != nil {
			return misuseError{err}
		}
		if err := f.pin(); err != nil {
			return err
		}
		f.warnOfUCXSettings()
		return run(cmd.Context())
	}
	return cmd
}

func perfTestList() string {
	var b strings.Builder
	var layer perftest.Layer
	for _, t := range perftest.Tests {
		if t.Layer != layer {
			layer = t.Layer
			fmt.Fprintf(&b, "\nTests of %s:\n", layer)
		}
		fmt.Fprintf(&b, "  %-13s %s\n", t.Name, t.About)
	}
	return strings.TrimSpace(b.String())
}

// perfRole is what the process does, once it is on its CPUs.
type perfRole func(context.Context) error

// choose returns the role that the command line asks for, or the mistake in it.
func (f *perfFlags) choose(args []string) (perfRole, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	switch {
	case f.peer:
		return perfAsPeer, nil
	case len(args) > 0:
		return f.client(args[0])
	case f.serve || f.given("listen") || !f.given("peer-cpus") && (f.given("port") || f.given("cpus")):
		return f.server()
	}
	return f.withOwnPeer()
}

func perfAsPeer(context.Context) error {
	// Ctrl-C reaches both processes. If this one went first, the other might report a lost peer.
	signal.Ignore(os.Interrupt)
	return perftest.ServePeer(os.Stdin, os.Stdout)
}

func (f *perfFlags) client(server string) (perfRole, error) {
	if err := f.refuse("with a server's address", "server", "listen", "peer-cpus"); err != nil {
		return nil, err
	}
	address, err := f.address(server, false)
	if err != nil {
		return nil, err
	}
	job, err := f.options.Job()
	return func(ctx context.Context) error {
		out := f.newOutput(job)
		if err := perftest.Run(ctx, job, address, out); err != nil {
			return err
		}
		return out.finish(nil)
	}, err
}

func (f *perfFlags) server() (perfRole, error) {
	if err := f.refuse("for a server, which this is; the client prints the figures", "json", "curve", "peer-cpus"); err != nil {
		return nil, err
	}
	address, err := f.address(f.listen, true)
	if err != nil {
		return nil, err
	}
	status := os.Stdout
	if f.final || f.csv { // they leave standard output to figures
		status = os.Stderr
	}
	s := perftest.Server{Options: f.options, Status: func(line string) { fmt.Fprintln(status, line) }}
	return func(ctx context.Context) error { return s.Serve(ctx, address) }, f.options.CheckForServer()
}

func (f *perfFlags) withOwnPeer() (perfRole, error) {
	if err := f.refuse("with --peer-cpus, which starts a peer on a port of its own", "port"); err != nil {
		return nil, err
	}
	args := []string{"perf", "--peer"}
	if f.peerCPUs != "" {
		args = append(args, "--cpus", f.peerCPUs)
	}
	job, err := f.options.Job()
	return func(ctx context.Context) error {
		self, err := program.Path()
		if err != nil {
			return err
		}
		out := f.newOutput(job)
		absent, err := perftest.RunWithPeer(ctx, job, func() *exec.Cmd { return exec.CommandContext(ctx, self, args...) }, out)
		if err != nil {
			return err
		}
		return out.finish(absent)
	}, err
}
