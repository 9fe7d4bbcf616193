//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/weft/weft/bench/internal/rig"
	"github.com/weft/weft/group"
	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/ucp"
)

// The defaults of -group, and the targets for the schedule that weft picks.
const (
	clusterRate, clusterRounds = 250, 5
	mostCopies, leastGain      = 1.3, 4
)

// The cases are one copy, and then the schedules by their names.
const oneCopy = "one copy"

var multicastSchedules = []group.Schedule{group.Auto, group.Chain, group.BinomialPipeline, group.BinomialTree, group.Sequential}

// runMulticasts is one member's part in all the rounds. Rank 0 reports.
func runMulticasts(ctx context.Context, g *group.Group, opts options) error {
	want, got := railPayload(), make([]byte, railSize)
	cases := append([]group.Schedule{0}, slices.DeleteFunc(slices.Clone(multicastSchedules), func(s group.Schedule) bool {
		return !opts.filter.MatchString(s.String())
	})...)
	expected := time.Duration(clusterSize * railSize / perf.MB / linkBandwidth(opts.linkRate) * float64(time.Second))
	seconds := map[string][]float64{}
	for round := range opts.pairs {
		for k := range cases {
			k = (k + round) % len(cases)
			name, part, receives := cases[k].String(), multicastPart(g, cases[k], want, got), g.Rank() > 0
			if k == 0 {
				name, part, receives = oneCopy, copyPart(g, want, got), g.Rank() == 1
			}
			clear(got)
			took, err := timePart(ctx, g, part, expected)
			if err == nil && receives && !bytes.Equal(got, want) {
				err = errors.New("the payload arrived damaged")
			}
			if err != nil {
				return fmt.Errorf("%v, %s: %w", g, name, err)
			}
			if seconds[name] = append(seconds[name], took.Seconds()); g.Rank() == 0 {
				fmt.Fprintf(os.Stderr, "%-12s %6.2f s\n", name, took.Seconds())
			}
		}
	}
	if g.Rank() > 0 {
		return nil
	}
	return publish([]table{multicastTable(seconds, opts.linkRate)}, opts.markdown)
}

// timePart keeps the checking of one run away from the timing of the next.
func timePart(ctx context.Context, g *group.Group, part func(context.Context) error, expected time.Duration) (time.Duration, error) {
	ctx, cancel := watchdog(ctx, expected)
	defer cancel()
	if err := g.Barrier(ctx); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := part(ctx); err != nil {
		return 0, err
	}
	return time.Since(start), g.Barrier(ctx)
}

func multicastPart(g *group.Group, s group.Schedule, want, got []byte) func(context.Context) error {
	return func(ctx context.Context) error {
		if g.Rank() == 0 {
			return g.Multicast(ctx, want, group.MulticastOptions{Schedule: s, Confirm: true})
		}
		m, err := g.Probe(ctx, 0)
		if err != nil {
			return err
		}
		return m.Recv(ctx, got)
	}
}

func copyPart(g *group.Group, want, got []byte) func(context.Context) error {
	return func(ctx context.Context) error {
		if g.Rank() > 1 {
			return nil
		}
		e, err := g.Endpoint(ctx, 1-g.Rank())
		if err == nil {
			err = checkRails(e.Plan(), 1)
		}
		if err != nil {
			return err
		}
		if g.Rank() == 0 {
			if err = e.Send(ctx, tagPayload, want); err == nil {
				_, err = e.Recv(ctx, ucp.Match{Tag: tagArrived}, nil)
			}
		} else if _, err = e.Recv(ctx, ucp.Match{Tag: tagPayload}, got); err == nil {
			err = e.Send(ctx, tagArrived, nil)
		}
		return err
	}
}

func multicastTable(seconds map[string][]float64, rate int) table {
	ratios := func(a, b string) (each []float64) {
		for round := range min(len(seconds[a]), len(seconds[b])) {
			each = append(each, seconds[a][round]/seconds[b][round])
		}
		return each
	}
	t := table{
		title: fmt.Sprintf("%s to %d members, over links of %d Mbit/s", perf.FormatSize(railSize), clusterSize, rate),
		lines: [][]string{{"Schedule", "Time", "In copies", "Range", "Against sequential", "Target"}},
		note: fmt.Sprintf("One copy takes %.2f s, at %.0f%% of a link's rate.",
			rig.Median(seconds[oneCopy]), 100*railSize/perf.MB/rig.Median(seconds[oneCopy])/linkBandwidth(rate)),
	}
	for _, s := range multicastSchedules {
		copies, gains, gain, target := ratios(s.String(), oneCopy), ratios(group.Sequential.String(), s.String()), blank, blank
		if len(copies) == 0 {
			continue
		}
		if len(gains) > 0 {
			if gain = fmt.Sprintf("%.2f", rig.Median(gains)); s == group.Auto {
				target = fmt.Sprintf("at most %v and at least %v, %s", mostCopies, leastGain, verdict(rig.Median(copies) <= mostCopies && rig.Median(gains) >= leastGain))
			}
		}
		t.lines = append(t.lines, []string{
			s.String(), fmt.Sprintf("%.2f s", rig.Median(seconds[s.String()])), fmt.Sprintf("%.2f", rig.Median(copies)),
			fmt.Sprintf("%.2f–%.2f", slices.Min(copies), slices.Max(copies)), gain, target,
		})
	}
	return t
}
