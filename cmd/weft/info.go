package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weft/weft/internal/cure"
	"github.com/weft/weft/internal/peermem"
	"github.com/weft/weft/ucp"
)

// infoProbeFlag makes the command the second process of peermem.Probe.
const infoProbeFlag = "read-parent"

func infoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "info [HOST:PORT | TICKET]",
		Short: "Show the transports, devices and settings, or the plan towards a peer",
		Long: `Show what a worker finds when it starts here, with this environment: the
transports and devices with their cost lines and limits; those that it passes
over, with the reason and the cure; and every setting with its value and source.

Given a listener's address, connect to it and show which way each operation and
size goes, and why no other. The listener sees an endpoint that sends nothing
and closes. A ticket is a secret, and other users can see a command line:
--ticket-file keeps it off that.

The exit status is 1 if a setting is malformed, no worker can start, or the peer
is not reached.`,
		Example: `  weft info
  weft info node7:7000
  WEFT_TRANSPORTS=^rc weft info --ticket-file /run/app/ticket
  weft info --json | jq .passed_over`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("want one address at most") // not quoted, since it may be a ticket
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	out, fs := newConsole(cmd), cmd.Flags()
	file := fs.String("ticket-file", "", "take the peer's ticket from `path`; - is standard input")
	timeout := fs.Duration("timeout", 10*time.Second, "how long to wait for the peer")
	offer(cmd, "timeout", "2s", "10s", "30s")
	probe := fs.String(infoProbeFlag, "", "")
	cobra.CheckErr(fs.MarkHidden(infoProbeFlag))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *probe != "" {
			return peermem.Serve(os.Stdout, *probe)
		}
		if *timeout <= 0 {
			return misusef("--timeout must be positive")
		}
		if fs.Changed("ticket-file") && *file == "" {
			return misusef("--ticket-file wants a path")
		}
		address, err := infoAddress(cmd.Context(), args, *file)
		if err != nil {
			return err
		}
		return info(cmd.Context(), out, address, *timeout)
	}
	return cmd
}

// infoReport is all that the command has found. Text from outside it has been through infoText.
type infoReport struct {
	Transports []infoTransport `json:"transports"`
	PassedOver []infoSkip      `json:"passed_over"`
	Settings   []infoSetting   `json:"settings"`
	Unknown    []infoUnknown   `json:"unknown_variables,omitempty"`
	Peer       *infoPeer       `json:"peer,omitempty"`
	Error      string          `json:"error,omitempty"`
	Cures      []string        `json:"cures,omitempty"` // for Error, besides those in PassedOver
}

// info prints what it can, whatever fails. address is empty if there is no peer.
func info(ctx context.Context, out *console, address string, timeout time.Duration) error {
	// The worker comes first, so that its measurement of the machine is ready for the plan.
	w, err := ucp.NewWorker(ucp.Config{})
	var r infoReport
	malformed := r.addSettings()
	r.addTransports(ctx)
	if err == nil {
		if address != "" {
			err = r.addPeer(ctx, w, address, timeout)
		}
		err = errors.Join(malformed, err, w.Close())
	} else if malformed != nil {
		err = malformed // the worker's would repeat a part of it
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		err = r.addFailure(err)
	}
	switch {
	case out.json:
		return errors.Join(err, out.encode(r))
	case address == "":
		r.printHost(out)
	default:
		r.printPeer(out)
	}
	return err
}

// addFailure returns err in the form that is fit to print.
func (r *infoReport) addFailure(err error) error {
	r.Error = infoText(err.Error())
	r.Cures = slices.DeleteFunc(cure.All(err), func(advice string) bool {
		return slices.ContainsFunc(r.PassedOver, func(s infoSkip) bool { return s.Cure == advice })
	})
	return errors.New(strings.Join(append([]string{r.Error}, r.Cures...), "\n    cure: "))
}
