// Weft is the command-line tool of the weft communication framework. "weft help" lists its commands.
//
// The exit status is 1 for a failure, 2 for misuse and 130 after an interrupt.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"
)

const (
	exitFailure     = 1
	exitMisuse      = 2
	exitInterrupted = 130
)

func main() { os.Exit(run(os.Args[1:])) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "weft",
		Short:         "See what weft chose, measure it, and find out why it is slow",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		infoCommand(),
		perfCommand(),
		traceCommand(),
		conformCommand(),
		rdmodCommand(),
		bcastCommand(),
	)
	return root
}

// misuseError is a mistake in the command line.
type misuseError struct{ error }

func misusef(format string, args ...any) error { return misuseError{fmt.Errorf(format, args...)} }

// atMost limits a command's arguments.
func atMost(n int) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) > n {
			return fmt.Errorf("unexpected argument %q", args[n])
		}
		return nil
	}
}

// offer completes a flag with these values.
func offer(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

func run(args []string) int {
	root := rootCommand()
	if len(args) == 0 {
		root.InitDefaultHelpCmd()
		fmt.Fprint(os.Stderr, root.UsageString())
		return exitMisuse
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	// Whatever goes wrong before a command begins is a mistake in the command line.
	began := false
	for _, cmd := range root.Commands() {
		body := cmd.RunE
		cmd.RunE = func(cmd *cobra.Command, args []string) error { began = true; return body(cmd, args) }
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if ctx.Err() != nil {
		return exitInterrupted // any error is only its consequence
	}
	if err == nil {
		return 0
	}
	fmt.Fprintf(os.Stderr, "%s: %s\n", cmd.CommandPath(), strings.TrimSpace(err.Error()))
	if !began || errors.As(err, new(misuseError)) {
		fmt.Fprintf(os.Stderr, "Run \"%s -h\" for help.\n", cmd.CommandPath())
		return exitMisuse
	}
	return exitFailure
}
