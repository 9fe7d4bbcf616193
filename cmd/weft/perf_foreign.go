package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/weft/weft/internal/setting"
)

// perfForeignFlags are the flags of ucx_perftest that weft perf lacks, with what each is for.
var perfForeignFlags = map[string]string{
	"6": "IPv6; give an IPv6 address instead",
	"A": "the mode of asynchronous progress",
	"a": "accelerators",
	"B": "non-blocking registration",
	"b": "batch files; --sizes sweeps sizes",
	"C": "wildcard tags",
	"e": "error handling, which in weft is always on",
	"F": "flow control on accelerators",
	"G": "an offload daemon",
	"g": "an offload daemon",
	"H": "the size of an active message's header",
	"I": "the wake-up feature, which in weft is always on",
	"i": "the stride between pieces",
	"K": "set-up over InfiniBand management datagrams",
	"L": "cooperation on accelerators",
	"l": "a process that talks to itself; without an address, weft perf starts its own peer",
	"M": "the thread mode, which in weft is always multi",
	"m": "memory types",
	"N": "thousands separators",
	"o": "a responder that makes no progress",
	"P": "MPI",
	"q": "hiding errors",
	"R": "another percentile; five are printed, with --json too",
	"r": "the receive mode of streams",
	"U": "unexpected messages by probing",
	"V": "validation; use --verify",
	"W": "the flow-control window of active messages",
	"X": "extra information; the protocol is always printed",
	"Y": "channels on accelerators",
	"y": "a copy in the handler",
	"z": "registered handles",

	"daemon-local":  "an offload daemon",
	"daemon-remote": "an offload daemon",
}

// perfExplainFlag tells a user of ucx_perftest that a flag is lacking, and not misspelt.
func perfExplainFlag(_ *cobra.Command, err error) error {
	var unknown interface {
		GetSpecifiedName() string
		GetSpecifiedShortnames() string
	}
	if !errors.As(err, &unknown) {
		return err
	}
	name, dashes := unknown.GetSpecifiedName(), "-"
	if unknown.GetSpecifiedShortnames() == "" {
		dashes = "--"
	}
	if purpose, foreign := perfForeignFlags[name]; foreign && (len(name) == 1) == (dashes == "-") {
		return fmt.Errorf("%s%s is not supported: it is ucx_perftest's flag for %s", dashes, name, purpose)
	}
	return err
}

// warnOfUCXSettings keeps a script that chooses its way by UCX's variables from measuring another unawares.
func (f *perfFlags) warnOfUCXSettings() {
	warn := func(theirs string, ours *setting.Setting, flag string) {
		if os.Getenv(theirs) != "" && ours.Text() == "" && !f.given(flag) && !f.peer {
			fmt.Fprintf(os.Stderr, "%s: %s has no effect on weft; set %s, or give --%s\n", f.cmd.CommandPath(), theirs, ours.Name, flag)
		}
	}
	warn("UCX_TLS", &setting.Transports.Setting, "transport")
	warn("UCX_NET_DEVICES", &setting.Devices.Setting, "device")
}
