package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weft/weft/ucp"
	"github.com/weft/weft/uct"
	"github.com/weft/weft/uct/ucttest"
)

const conformUsage = `Usage: weft conform [flags] [transport]

Run the conformance suite against one transport, or against all that this system
has, and say which entries of each are native. Traffic stays on loopback, unless a
transport has only other devices. Set UCTTEST_SEED to repeat a run's random choices.

Transports: %s

Flags:
`

type conformOptions struct {
	transports []uct.Transport
	named      bool
	only       func(test string) bool
}

func runConform(ctx context.Context, args []string) error {
	opts, err := parseConform(args)
	if err != nil {
		return err
	}
	return conform(ctx, os.Stdout, opts)
}

func conform(ctx context.Context, w io.Writer, opts conformOptions) error {
	var summaries, failed []string
	for _, transport := range opts.transports {
		summary, ok := conformOne(ctx, w, transport, opts)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if summaries = append(summaries, transport.Name+": "+summary); !ok {
			failed = append(failed, transport.Name)
		}
	}
	fmt.Fprintln(w, strings.Join(summaries, "\n"))
	if len(failed) > 0 {
		return fmt.Errorf("failed on %s", strings.Join(failed, ", "))
	}
	return nil
}

// conformOne prints a line for each test, and each note when it is first made.
func conformOne(ctx context.Context, w io.Writer, transport uct.Transport, opts conformOptions) (summary string, ok bool) {
	suite := ucttest.Suite{Transport: transport, Only: opts.only, PeerArgs: []string{"conform", transport.Name}}
	var passed, failed int
	var seed uint64
	start, noted := time.Now(), make(map[string]bool)
	for r := range suite.Results() {
		if ctx.Err() != nil {
			break
		}
		if passed+failed == 0 && !opts.named && errors.Is(r.Err, errors.ErrUnsupported) {
			return "not available on this system: " + rootOf(r.Err).Error(), true
		}
		verdict := "ok"
		if seed = r.Seed; r.Err == nil {
			passed++
		} else {
			verdict = "FAIL"
			failed++
		}
		fmt.Fprintf(w, "%-4s  %-4s  %-32s %6.2fs\n", verdict, transport.Name, r.Name, r.Elapsed.Seconds())
		for _, note := range r.Notes {
			if !noted[note] {
				noted[note] = true
				printIndented(w, note)
			}
		}
		if r.Err != nil {
			printIndented(w, r.Err.Error())
		}
	}
	fmt.Fprintln(w)
	return fmt.Sprintf("%d passed, %d failed in %.1fs, with UCTTEST_SEED=%d", passed, failed, time.Since(start).Seconds(), seed), failed == 0
}

// rootOf returns the innermost error that says more than errors.ErrUnsupported.
func rootOf(err error) error {
	for next := errors.Unwrap(err); next != nil && next != errors.ErrUnsupported; next = errors.Unwrap(err) {
		err = next
	}
	return err
}

func printIndented(w io.Writer, text string) {
	for line := range strings.SplitSeq(text, "\n") {
		fmt.Fprintf(w, "        %s\n", line)
	}
}

// parseConform prints the help and returns flag.ErrHelp if that is asked for.
func parseConform(args []string) (conformOptions, error) {
	opts := conformOptions{transports: ucp.DefaultTransports()}
	var names []string
	for _, transport := range opts.transports {
		names = append(names, transport.Name)
	}
	fs := flag.NewFlagSet("weft conform", flag.ContinueOnError)
	fs.Func("run", "run only \"open\" and the tests whose names match this `regexp`", func(text string) error {
		pattern, err := regexp.Compile(text)
		if err == nil {
			opts.only = pattern.MatchString
		}
		return err
	})

	switch err := parseFlags(fs, args, fmt.Sprintf(conformUsage, strings.Join(names, ", "))); {
	case err != nil:
		return opts, err
	case fs.NArg() > 1:
		return opts, misusef("unexpected argument %q", fs.Arg(1))
	case fs.NArg() == 1:
		k := slices.Index(names, fs.Arg(0))
		if k < 0 {
			return opts, misusef("unknown transport %q: want one of %s", fs.Arg(0), strings.Join(names, ", "))
		}
		opts.transports, opts.named = opts.transports[k:k+1], true
	}
	return opts, nil
}
