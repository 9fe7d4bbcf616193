package perf

import (
	"encoding/json"
	"errors"
	"io"
	"math"
	"time"

	"github.com/weft/weft/internal/perf/stopwatch"
)

// A warm-up is no longer than ucx_perftest's.
const (
	maxWarmUpLaps = 10_000
	maxWarmUp     = 100 * time.Millisecond
)

// Job is a measurement to make: a warm-up, usually for no more than a third of Time,
// and then a timed run. Each makes one iteration at least.
type Job struct {
	Pattern    Pattern
	Size       int
	Time       time.Duration // about how long the timed run lasts
	WarmUpLaps int           // the warm-up makes this many, however long they take
}

// warmUp makes runs of doubling length. It returns the fastest, which is the
// least disturbed, and the number of iterations in the last.
func (j Job) warmUp(run func(stopwatch.Limit) (Result, error)) (best Result, laps int, err error) {
	began, allowed, total := time.Now(), min(j.Time/3, maxWarmUp), 0
	for laps = 1; ; laps *= 2 {
		l := stopwatch.Limit{Laps: laps, Time: allowed}
		if total < j.WarmUpLaps {
			l.Time = time.Hour
		}
		r, err := run(l)
		if laps == 1 || r.Rate() > best.Rate() {
			best = r
		}
		total += laps
		if err != nil || total >= maxWarmUpLaps || total >= j.WarmUpLaps && time.Since(began) >= allowed {
			return best, laps, err
		}
	}
}

// Loop does j by other means than weft's. It calls lap for each iteration, and
// settle before it stops the clock. The Result has no Route and no Costs.
func (j Job) Loop(lap, settle func() error) (Result, error) {
	watch := new(stopwatch.Watch)
	run := func(l stopwatch.Limit) (Result, error) {
		watch.Start(l)
		for more := true; more; more = watch.Lap() {
			if err := lap(); err != nil {
				return Result{}, err
			}
		}
		err := settle()
		watch.Stop()
		return resultOf(watch.Reading(), j.Pattern, j.Size), err
	}
	if _, _, err := j.warmUp(run); err != nil {
		return Result{}, err
	}
	return run(stopwatch.Limit{Laps: math.MaxInt, Time: j.Time})
}

// TakeJobs is the body of a Peer's process that measures, given its standard input
// and output. It says that it is ready, and answers Peer.Do until its input ends.
func TakeJobs(in io.Reader, out io.Writer, do func(Job) (Result, error)) error {
	if _, err := io.WriteString(out, "\n"); err != nil {
		return err
	}
	jobs, results := json.NewDecoder(in), json.NewEncoder(out)
	for {
		var j Job
		if err := jobs.Decode(&j); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		r, err := do(j)
		if err != nil {
			return err
		}
		if err := results.Encode(r); err != nil {
			return err
		}
	}
}
