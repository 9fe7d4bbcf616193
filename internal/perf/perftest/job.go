package perftest

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/internal/perf/uctperf"
)

// The first three are ucx_perftest's.
const (
	defaultSize       = 8
	defaultIterations = 1_000_000
	defaultWarmUp     = 10_000
	defaultSweepTime  = 6 * time.Second

	// maxMemory bounds the buffers and regions that a job has a side take.
	maxMemory = 4 << 30
)

var defaultSizes = []int{8, 64, 256, 1 << 10, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20, 16 << 20}

// Job is sound Options, with the defaults filled in: each of Tests at each of Sizes.
type Job struct {
	Options Options

	Tests   []Test // of one layer
	Sizes   []int
	Manner  perf.Manner
	Threads int

	Iterations int           // of each measurement, or zero for no bound
	Time       time.Duration // of all together, or zero for no bound
	WarmUp     int           // the most iterations

	Transport string // empty to let ucp choose
	Devices   string // a filter, or empty for the setting
}

// IsOverview reports whether no test was named, so that Tests are tag_lat and tag_bw.
func (j Job) IsOverview() bool { return j.Options.Test == "" }

// IsSweep reports whether the job is a table of sizes, and not one of ucx_perftest's runs.
func (j Job) IsSweep() bool { return j.IsOverview() || j.Options.Sizes != "" }

// Job returns what o asks for. An error names the flag that cannot be honoured.
func (o Options) Job() (Job, error) {
	j, err := o.parse()
	if err != nil {
		return Job{}, err
	}
	j.fillIn()
	if err := j.checkFlags(); err != nil {
		return Job{}, err
	}
	for _, t := range j.Tests {
		if err := j.checkTest(t); err != nil {
			return Job{}, err
		}
	}
	return j, nil
}

func (j *Job) fillIn() {
	if j.IsOverview() {
		j.Tests = overview
	}
	if j.Sizes == nil {
		if j.Sizes = []int{defaultSize}; j.IsOverview() {
			j.Sizes = defaultSizes
		}
	}
	switch {
	case j.Time > 0 || j.Iterations > 0:
	case j.IsSweep():
		j.Time = defaultSweepTime
	case j.Options.Iterations == "":
		j.Iterations = defaultIterations
	}
	if j.Options.Device == memoryDevice {
		j.Transport = cmp.Or(j.Transport, "shm")
	}

	t, m := j.Tests[len(j.Tests)-1], &j.Manner
	m.Window, m.Send = cmp.Or(m.Window, t.Window), cmp.Or(m.Send, layouts[t.Layer][0])
	m.Window = m.InFlight(t.Pattern.Shape())
	if t.Layer == UCP {
		m.Recv = cmp.Or(m.Recv, perf.Contig)
	}
	if t.Layer == UCT || t.Pattern.Shape().Mutual() {
		m.Wait = cmp.Or(m.Wait, perf.Poll)
	}
	m.Wait = cmp.Or(m.Wait, perf.Sleep)
}

func (j Job) checkFlags() error {
	switch o := j.Options; {
	case o.Size != "" && o.Sizes != "":
		return errors.New("-s is one size and --sizes a sweep: give only one")
	case o.Device == memoryDevice && j.Transport != "shm":
		return fmt.Errorf("-d memory is the device of shm, not of %s", j.Transport)
	case j.Devices != "" && j.Transport == "shm":
		return fmt.Errorf("-d %s: the only device of shm is memory", j.Devices)
	}
	return nil
}

func (j Job) checkTest(t Test) error {
	check := j.checkUCP
	if t.Layer == UCT {
		check = j.checkUCT
	}
	shape := t.Pattern.Shape()
	switch {
	case !slices.Contains(layouts[t.Layer], j.Manner.Send):
		return fmt.Errorf("-D %s is not for %s, which is a %s test: it takes %v", j.Manner.Send, t.Name, t.Layer, layouts[t.Layer])
	case shape.Op == perf.OpAtomic && j.Manner.Send != layouts[t.Layer][0]:
		return fmt.Errorf("-D %s: an atomic has no layout", j.Manner.Send)
	case shape.Mutual() && j.Manner.Wait == perf.Sleep:
		return fmt.Errorf("-E sleep: %s watches memory, and nothing would wake it", t.Name)
	}
	if err := check(t, shape); err != nil {
		return err
	}
	for _, size := range j.Sizes {
		if err := t.order(size).Check(); err != nil {
			return fmt.Errorf("%s: %s: %w", j.sizeFlag(), t.Name, err)
		}
	}
	// A side has a buffer to send from, one to receive into, and a region or the buffers in flight.
	if need := int64(j.Threads) * int64(slices.Max(j.Sizes)) * int64(2+j.Manner.Buffers(shape)); need > maxMemory {
		return fmt.Errorf("%s needs %d MiB on each side, where %d are allowed: lower %s, -T or, with --verify, -O",
			t.Name, need>>20, maxMemory>>20, j.sizeFlag())
	}
	return nil
}

func (j Job) sizeFlag() string {
	if j.Options.Sizes != "" {
		return "--sizes"
	}
	return "-s"
}

func (j Job) checkUCT(t Test, shape perf.Shape) error {
	switch {
	case j.Transport == "":
		return fmt.Errorf("%s is a uct test, so it needs a transport: give -x", t.Name)
	case j.Threads > 1:
		return fmt.Errorf("-T: %s is a uct test, and those have one thread", t.Name)
	case j.Manner.Send == perf.ShortIOV && shape.Op != perf.OpActive:
		return errors.New("-D shortiov is only for active messages")
	case shape.Op == perf.OpActive && slices.Min(j.Sizes) < uctperf.HeaderSize:
		return fmt.Errorf("%s: the size of %s includes a header of %d bytes", j.sizeFlag(), t.Name, uctperf.HeaderSize)
	}
	return nil
}

func (j Job) checkUCP(t Test, shape perf.Shape) error {
	m := j.Manner
	blocks := shape.Op == perf.OpBytes || t.Pattern == perf.CompareAndSwap
	switch {
	case m.Send == perf.IOV && (shape.Sync || shape.Op == perf.OpActive || shape.Op == perf.OpBytes):
		return fmt.Errorf("-D iov: ucp has no vector for what %s sends", t.Name)
	case m.Recv == perf.IOV && shape.Op != perf.OpTag:
		return fmt.Errorf("-D %s: only tagged messages are received into a vector", j.Options.Layout)
	case m.Window > 1 && blocks:
		return fmt.Errorf("-O %d: the calls of %s block, so they go one at a time", m.Window, t.Name)
	case m.Wait == perf.Poll && blocks:
		return fmt.Errorf("-E poll: the calls of %s block", t.Name)
	case m.Wait == perf.Poll && shape.Op == perf.OpActive:
		return fmt.Errorf("-E poll: %s runs in handlers, on a goroutine of the worker's that decides when to sleep", t.Name)
	}
	return nil
}

// admit refuses a run that is no part of j.
func (j Job) admit(o perf.Order) error {
	if slices.ContainsFunc(j.Tests, func(t Test) bool { return t.Pattern == o.Pattern }) && slices.Contains(j.Sizes, int(o.Size)) {
		return nil
	}
	return fmt.Errorf("traffic pattern %d with %d bytes is not in the client's job", o.Pattern, o.Size)
}

// CheckForServer returns an error if a flag is malformed. What it leaves open, a client may fill in.
func (o Options) CheckForServer() error {
	_, err := o.parse()
	return err
}

// accept returns the job that a server with the flags o does for a client. A script may give both
// sides the same flags, so the server's are honoured by refusing any other job. Only the devices
// are its own affair, and the transport if the client leaves that open.
func (o Options) accept(clients Options) (Job, error) {
	j, err := clients.Job()
	if err != nil {
		return Job{}, err
	}
	if o.Verify && !clients.Verify {
		return Job{}, errors.New("the server was given --verify, and the client was not")
	}
	for _, f := range flags {
		text, wanted := *f.text(&o), clients
		if text == "" {
			continue
		}
		*f.text(&wanted) = text
		own, err := wanted.Job()
		switch {
		case err != nil:
			return Job{}, fmt.Errorf("the server's flags do not suit the client's job: %w", err)
		case f.name == "-d" || f.name == "-x" && j.Transport == "":
			j, clients = own, wanted
		case !own.equals(j):
			return Job{}, fmt.Errorf("the server was given %s %s, and the client asks for something else", f.name, text)
		}
	}
	return j, nil
}

func (j Job) equals(other Job) bool {
	j.Options, other.Options = Options{}, Options{}
	return reflect.DeepEqual(j, other)
}
