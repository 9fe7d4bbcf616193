package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weft/weft/internal/perf/perftest"
)

type perfFlags struct {
	cmd     *cobra.Command
	console *console
	texts   []string // the names of the flags that take one

	options                        perftest.Options
	port, listen, cpus, peerCPUs   string
	serve, peer, final, csv, curve bool
}

func newPerfFlags(cmd *cobra.Command) *perfFlags {
	f := &perfFlags{cmd: cmd}
	fs, o := cmd.Flags(), &f.options
	fs.SortFlags = false
	text := func(value *string, name, letter, usage string, offers ...string) {
		fs.StringVarP(value, name, letter, "", usage)
		offer(cmd, name, offers...)
		f.texts = append(f.texts, name)
	}
	var tests []string
	for _, t := range perftest.Tests {
		tests = append(tests, cobra.CompletionWithDesc(t.Name, fmt.Sprintf("%s: %s", t.Layer, t.About)))
	}

	text(&o.Test, "test", "t", "the `name` of the test", tests...)
	text(&o.Size, "size", "s", "`bytes` in a message, or in its pieces: 16,4096 or 1024:16 (default 8)")
	text(&o.Sizes, "sizes", "", "sweep this `list` of sizes and doubling ranges: 100,1k..1m")
	text(&o.Iterations, "iterations", "n", "`count` of iterations; 0 for no end (default 1000000; a sweep goes by --time)")
	text(&o.WarmUp, "warmup", "w", "`count` of iterations to warm up with, for 100 ms at most (default 10000)")
	text(&o.Time, "time", "", "`duration` of all the measurements together (default 6s for a sweep)")
	text(&o.Outstanding, "outstanding", "O", "`count` of operations that may be in flight (default 1 or 32, by the test)")
	text(&o.Threads, "threads", "T", "`count` of threads, each with a worker of its own; ucp tests only (default 1)")
	text(&o.Layout, "layout", "D", "`layout`: contig or iov for ucp; short, shortiov, bcopy or zcopy for uct",
		"contig", "iov", "iov,iov", "contig,iov", "short", "shortiov", "bcopy", "zcopy")
	text(&o.Wait, "wait", "E", "`mode` of waiting: poll or sleep (default sleep for ucp, poll for uct)", "poll", "sleep")
	text(&o.Transport, "transport", "x", "the transport's `name`: "+strings.Join(perftest.Transports, ", ")+", or UCX's for one of those", perftest.Transports...)
	text(&o.Device, "device", "d", "the device's `name`: eth0, mlx5_0:1, or memory for shm")
	fs.BoolVar(&o.Verify, "verify", false, "write and check every byte, and fail on a wrong one")

	text(&f.cpus, "cpus", "c", "keep this process to a `list` of CPUs: 0 or 2,3")
	text(&f.peerCPUs, "peer-cpus", "", "start a peer, and keep it to a `list` of CPUs")
	text(&f.port, "port", "p", fmt.Sprintf("the server's TCP `port` (default %d)", perftest.DefaultPort))
	fs.BoolVar(&f.serve, "server", false, "be the server, on every address")
	text(&f.listen, "listen", "", "be the server, at this `host` or host:port")

	fs.BoolVarP(&f.final, "final", "f", false, "print only the final figures")
	fs.BoolVarP(&f.csv, "csv", "v", false, "print CSV")
	f.console = newConsole(cmd)
	fs.BoolVar(&f.curve, "curve", false, "draw the curves (default for a sweep on a terminal)")

	fs.BoolVar(&f.peer, "peer", false, "be the second process; weft perf passes this itself")
	cobra.CheckErr(fs.MarkHidden("peer"))
	cmd.SetFlagErrorFunc(perfExplainFlag)
	return f
}

func (f *perfFlags) given(name string) bool { return f.cmd.Flags().Changed(name) }

// refuse returns an error if one of the named flags is given where it has no meaning.
func (f *perfFlags) refuse(where string, names ...string) error {
	for _, name := range names {
		if f.given(name) {
			return fmt.Errorf("--%s has no meaning %s", name, where)
		}
	}
	return nil
}

// check finds the mistakes that do not depend on the role.
func (f *perfFlags) check() error {
	for _, name := range f.texts {
		if f.given(name) && f.cmd.Flag(name).Value.String() == "" { // as from a script's unset variable
			return fmt.Errorf("--%s is empty", name)
		}
	}
	for name, list := range map[string]string{"-c": f.cpus, "--peer-cpus": f.peerCPUs} {
		if _, err := perftest.ParseCPUs(list); list != "" && err != nil {
			return fmt.Errorf("%s %q: %w", name, list, err)
		}
	}
	switch {
	case f.csv && f.console.json:
		return errors.New("-v and --json are two formats: give only one")
	case f.curve && (f.csv || f.console.json):
		return errors.New("--curve cannot be drawn in CSV or JSON")
	}
	return nil
}

// pin may start the program again, so nothing is to be done before it.
func (f *perfFlags) pin() error {
	if f.cpus == "" {
		return nil
	}
	cpus, err := perftest.ParseCPUs(f.cpus)
	if err == nil {
		err = cpus.Pin()
	}
	if err != nil {
		return fmt.Errorf("-c %s: %w", f.cpus, err)
	}
	return nil
}

// address completes a host with -p, unless it has a port. A listener may leave either to the system.
func (f *perfFlags) address(host string, listens bool) (string, error) {
	port := strconv.Itoa(perftest.DefaultPort)
	bare := strings.TrimSuffix(strings.TrimPrefix(host, "["), "]")
	if _, err := netip.ParseAddr(bare); err == nil {
		host = bare
	} else if strings.Contains(host, ":") {
		if f.given("port") {
			return "", fmt.Errorf("%q has a port, and -p gives another", host)
		}
		if host, port, err = net.SplitHostPort(host); err != nil {
			return "", err
		}
	}
	if f.given("port") {
		port = f.port
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 && !listens {
		return "", fmt.Errorf("port %q: want a number from 1 to 65535", port)
	}
	if host == "" && !listens {
		return "", errors.New("the server's address has no host")
	}
	return net.JoinHostPort(host, port), nil
}
