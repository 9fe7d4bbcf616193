package perftest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/internal/perf/stopwatch"
	"github.com/weft/weft/internal/setting"
)

// Options are the flags that describe a job, as they were typed. One that was not given is
// empty. They are also what the client sends, so the server checks a job as the client has.
type Options struct {
	Test        string `json:"test,omitempty"`
	Size        string `json:"size,omitempty"`
	Sizes       string `json:"sizes,omitempty"`
	Iterations  string `json:"iterations,omitempty"`
	WarmUp      string `json:"warmup,omitempty"`
	Time        string `json:"time,omitempty"`
	Outstanding string `json:"outstanding,omitempty"`
	Threads     string `json:"threads,omitempty"`
	Layout      string `json:"layout,omitempty"`
	Wait        string `json:"wait,omitempty"`
	Transport   string `json:"transport,omitempty"`
	Device      string `json:"device,omitempty"`
	Verify      bool   `json:"verify,omitempty"`
}

// The bounds on a job.
const (
	maxThreads     = 64
	maxOutstanding = 4096
	maxPieces      = 1024
	maxSizes       = 256
	maxDevices     = 256 // characters
)

// Transports are those that reach another process.
var Transports = []string{"shm", "rc", "tcp"}

// memoryDevice is UCX's name for the one device of shared memory.
const memoryDevice = "memory"

// flag is one of the texts of Options.
type flag struct {
	name  string
	text  func(*Options) *string
	parse func(j *Job, text string) error
}

var flags = []flag{
	{"-t", func(o *Options) *string { return &o.Test }, parseTest},
	{"-s", func(o *Options) *string { return &o.Size }, parseSize},
	{"--sizes", func(o *Options) *string { return &o.Sizes }, parseSizes},
	{"-n", func(o *Options) *string { return &o.Iterations }, func(j *Job, text string) error {
		return parseCount(&j.Iterations, text, 0, math.MaxInt)
	}},
	{"-w", func(o *Options) *string { return &o.WarmUp }, func(j *Job, text string) error {
		return parseCount(&j.WarmUp, text, 0, math.MaxInt)
	}},
	{"--time", func(o *Options) *string { return &o.Time }, parseTime},
	{"-O", func(o *Options) *string { return &o.Outstanding }, func(j *Job, text string) error {
		return parseCount(&j.Manner.Window, text, 0, maxOutstanding)
	}},
	{"-T", func(o *Options) *string { return &o.Threads }, func(j *Job, text string) error {
		return parseCount(&j.Threads, text, 1, maxThreads)
	}},
	{"-D", func(o *Options) *string { return &o.Layout }, parseLayout},
	{"-E", func(o *Options) *string { return &o.Wait }, parseWait},
	{"-x", func(o *Options) *string { return &o.Transport }, parseTransport},
	{"-d", func(o *Options) *string { return &o.Device }, parseDevice},
}

// parse reads each flag by itself.
func (o Options) parse() (Job, error) {
	j := Job{Options: o, Threads: 1, WarmUp: defaultWarmUp, Manner: perf.Manner{Verify: o.Verify}}
	for _, f := range flags {
		if text := *f.text(&o); text != "" {
			if err := f.parse(&j, text); err != nil {
				return Job{}, fmt.Errorf("%s %.40q: %w", f.name, text, err)
			}
		}
	}
	return j, nil
}

func parseTest(j *Job, name string) error {
	t, known := findTest(name)
	if !known {
		var names []string
		for _, t := range Tests {
			names = append(names, t.Name)
		}
		return fmt.Errorf("no such test; there are %s", strings.Join(names, ", "))
	}
	j.Tests = []Test{t}
	return nil
}

func parseCount(n *int, text string, least, most int) (err error) {
	switch *n, err = strconv.Atoi(text); {
	case err == nil && *n >= least && *n <= most:
		return nil
	case most == math.MaxInt:
		return errors.New("want a whole number")
	}
	return fmt.Errorf("want a number from %d to %d", least, most)
}

func parseBytes(text string) (int, error) {
	n, err := setting.ParseSize(text)
	if err != nil || n > perf.MaxSize {
		return 0, fmt.Errorf("want sizes such as 8, 4096 or 64k, of at most %s", perf.FormatSize(perf.MaxSize))
	}
	return n, nil
}

// parseSize reads the pieces of one message: "8", "16,4096", or "1024:16" for 16 of 1024.
func parseSize(j *Job, text string) error {
	pieces := strings.Split(text, ",")
	if piece, count, compact := strings.Cut(text, ":"); compact {
		var n int
		if err := parseCount(&n, count, 1, maxPieces); err != nil {
			return fmt.Errorf("the count of pieces: %w; for a sweep, use --sizes", err)
		}
		pieces = slices.Repeat([]string{piece}, n)
	}
	if len(pieces) > maxPieces {
		return fmt.Errorf("a message has at most %d pieces", maxPieces)
	}
	total := 0
	for _, piece := range pieces {
		n, err := parseBytes(piece)
		switch total += n; {
		case err != nil:
			return err
		case total > perf.MaxSize:
			return fmt.Errorf("a message has at most %s", perf.FormatSize(perf.MaxSize))
		case len(pieces) > 1 && n == 0:
			return errors.New("a piece is empty")
		case len(pieces) > 1:
			j.Manner.Pieces = append(j.Manner.Pieces, n)
		}
	}
	j.Sizes = []int{total}
	return nil
}

// parseSizes reads a list of sizes and of ranges such as "8..1m", which double and include both ends.
func parseSizes(j *Job, text string) error {
	for item := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(item, "..")
		if !isRange {
			to = from
		}
		size, err := parseBytes(from)
		if err != nil {
			return err
		}
		last, err := parseBytes(to)
		if err != nil {
			return err
		}
		if last < size {
			return errors.New("a range must go upwards")
		}
		for ; size < last; size = max(2*size, 1) {
			j.Sizes = append(j.Sizes, size)
		}
		if j.Sizes = append(j.Sizes, last); len(j.Sizes) > maxSizes {
			return fmt.Errorf("a sweep has at most %d sizes", maxSizes)
		}
	}
	return nil
}

func parseTime(j *Job, text string) (err error) {
	if j.Time, err = time.ParseDuration(text); err != nil {
		return errors.New("want a time such as 500ms or 15s")
	}
	if j.Time <= 0 {
		return errors.New("it must be positive")
	}
	j.Time = min(j.Time, stopwatch.Forever)
	return nil
}

func parseLayout(j *Job, text string) error {
	send, recv, both := strings.Cut(text, ",")
	m := &j.Manner
	m.Send, m.Recv = perf.Layout(send), perf.Layout(recv)
	if !both && slices.Contains(layouts[UCT], m.Send) ||
		slices.Contains(layouts[UCP], m.Send) && (!both || slices.Contains(layouts[UCP], m.Recv)) {
		return nil
	}
	return errors.New("want short, shortiov, bcopy or zcopy for a uct test, or contig or iov for a ucp test, and then maybe the receiver's after a comma")
}

// layouts has the default first.
var layouts = map[Layer][]perf.Layout{
	UCP: {perf.Contig, perf.IOV},
	UCT: {perf.Short, perf.ShortIOV, perf.Bcopy, perf.Zcopy},
}

func parseWait(j *Job, text string) error {
	if j.Manner.Wait = perf.Wait(text); j.Manner.Wait != perf.Poll && j.Manner.Wait != perf.Sleep {
		return errors.New("want poll or sleep")
	}
	return nil
}

func parseTransport(j *Job, text string) error {
	f, err := setting.ParseTransports(text, Transports)
	if err != nil || f.Except || len(f.Names) != 1 || !slices.Contains(Transports, f.Names[0]) {
		return fmt.Errorf("want one of %s, or one of UCX's names for them, such as posix, sysv or rc_verbs", strings.Join(Transports, ", "))
	}
	j.Transport = f.Names[0]
	return nil
}

func parseDevice(j *Job, text string) error {
	if len(text) > maxDevices || printable(text) != text {
		return errors.New("want a device such as eth0, mlx5_0:1 or memory")
	}
	if text != memoryDevice {
		j.Devices = text
	}
	_, err := setting.ParseFilter(text)
	return err
}
