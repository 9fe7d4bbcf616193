package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weft/weft/trace"
)

func traceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trace --pid PID",
		Short: "Find out whether a running process waits for a CPU or loses packets",
		Long: `Attach to a running process and show what it cannot see of itself: how long its
threads wait for a CPU, and the round-trip times, retransmissions and changes of
state of its TCP connections. The report ends with a verdict.

The trace lasts until its time is up, the process exits or you press Ctrl-C. It
needs Linux with BTF, and root or the capabilities CAP_BPF and CAP_PERFMON.`,
		Example: `  sudo weft trace --pid 4242
  sudo weft trace --pid "$(pidof -s server)" --duration 1m
  sudo weft trace --pid 4242 --json | jq -r '.verdict[].text'`,
		Args:              atMost(0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	out := newConsole(cmd)
	pid := cmd.Flags().Int("pid", 0, "the `id` of the process, or of one of its threads")
	duration := cmd.Flags().Duration("duration", 10*time.Second, "how long to trace; 0 is until Ctrl-C or the process's exit")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("pid", traceCompletePID))
	offer(cmd, "duration", "2s", "10s", "1m", "0")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case !cmd.Flags().Changed("pid"):
			return misusef("--pid is required")
		case *pid <= 0:
			return misusef("--pid must be positive")
		case *duration < 0:
			return misusef("--duration must not be negative")
		}
		r, err := traceRecord(cmd.Context(), out, *pid, *duration)
		if err != nil {
			return errors.New(strings.TrimPrefix(err.Error(), "trace: ")) // the command's name precedes it
		}
		if out.json {
			return out.encode(traceJSONOf(r))
		}
		tracePrint(out, r)
		return nil
	}
	return cmd
}

// traceRecord has detached when it returns. The end of ctx ends the trace, and is no error.
func traceRecord(ctx context.Context, out *console, pid int, duration time.Duration) (r trace.Report, err error) {
	tracer, err := trace.Attach(pid)
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, tracer.Close()) }()

	// A script can wait for this line before it starts what is to be seen.
	var heading io.Writer = out
	if out.json {
		heading = os.Stderr
	}
	limit := "until Ctrl-C"
	if duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, duration)
		defer cancel()
		limit = fmt.Sprint("for ", duration)
	}
	fmt.Fprintf(heading, "Tracing %d %s.\n", pid, limit)

	var ticks <-chan time.Time
	if isTerminal(os.Stderr) {
		ticks = time.Tick(time.Second)
		defer fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	for began := time.Now(); ; {
		select {
		case <-ticks:
			fmt.Fprintf(os.Stderr, "\r%v so far; Ctrl-C reports now\x1b[K", time.Since(began).Round(time.Second))
		case <-ctx.Done():
			return tracer.Report()
		case <-tracer.Exited():
			return tracer.Report()
		}
	}
}

// traceCompletePID offers the processes in /proc, described by their names.
func traceCompletePID(_ *cobra.Command, _ []string, prefix string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
	dirs, _ := filepath.Glob("/proc/[0-9]*") // the pattern is well formed
	for _, dir := range dirs {
		pid := filepath.Base(dir)
		if !strings.HasPrefix(pid, prefix) {
			continue
		}
		if _, err := os.Readlink(filepath.Join(dir, "exe")); errors.Is(err, os.ErrNotExist) {
			continue // a thread of the kernel, or a process that has ended
		}
		if name, err := os.ReadFile(filepath.Join(dir, "comm")); err == nil {
			quoted := strconv.Quote(strings.TrimSuffix(string(name), "\n"))
			offers = append(offers, cobra.CompletionWithDesc(pid, quoted[1:len(quoted)-1]))
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}
