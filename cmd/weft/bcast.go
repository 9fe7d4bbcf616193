package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/weft/weft/group"
	"github.com/weft/weft/internal/wire"
	"github.com/weft/weft/ucp"
)

func bcastCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bcast SRC DST",
		Short: "Copy a file to every process of a job",
		Long: `Copy rank 0's file SRC to DST at every rank, in about the time of one copy.
{rank} in DST stands for the rank, and DST may be a directory. A copy gets its
name only once every rank has the whole file, with the right SHA-256.

Run it once on each host, under a launcher, or with WEFT_GROUP_RANK,
WEFT_GROUP_SIZE, WEFT_GROUP_ROOT and WEFT_GROUP_JOB set.`,
		Example: `  mpiexec -ppn 1 -f hosts weft bcast --progress model.bin /scratch/
  srun --mpi=pmi2 --ntasks-per-node=1 weft bcast model.bin /scratch/
  mpirun -N 1 -x WEFT_GROUP_ROOT=node0:7200 weft bcast model.bin /scratch/`,
		Args: atMost(2),
	}
	var b broadcast
	var schedules []string
	for s := group.Auto; s <= group.BinomialPipeline; s++ {
		schedules = append(schedules, s.String())
	}
	fs := cmd.Flags()
	schedule := fs.String("schedule", schedules[0], "`name` of the schedule: "+strings.Join(schedules, ", "))
	offer(cmd, "schedule", schedules...)
	wait := fs.Duration("wait", 5*time.Minute, "how long to wait for all ranks to start")
	fs.BoolVar(&b.progress, "progress", isTerminal(os.Stderr), "draw a progress bar at rank 0; the default on a terminal, which launchers do not give")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch b.schedule = group.Schedule(slices.Index(schedules, *schedule)); {
		case len(args) < 2 || slices.Contains(args, ""):
			return misusef("want SRC and DST")
		case !slices.Contains(schedules, *schedule):
			return misusef("unknown schedule %q: want one of %s", *schedule, strings.Join(schedules, ", "))
		case *wait <= 0:
			return misusef("--wait must be positive")
		}
		return b.join(cmd.Context(), *wait, args[0], args[1])
	}
	return cmd
}

func (b *broadcast) join(ctx context.Context, wait time.Duration, src, dst string) (err error) {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()

	w, err := ucp.NewWorker(ucp.Config{})
	if err != nil {
		return err
	}
	defer w.Close()
	joining, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	if b.group, err = group.Join(joining, w, group.Config{}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.group.Close()) }()
	return b.run(ctx, src, strings.ReplaceAll(dst, "{rank}", strconv.Itoa(b.group.Rank())))
}

// broadcast is one rank's part in copying a file.
type broadcast struct {
	group    *group.Group
	schedule group.Schedule
	progress bool

	source *os.File // at rank 0
	opened fs.FileInfo
}

// report is what a rank tells the others at the end of each stage. Ranks of different releases read it.
type report struct {
	Failure string      `json:"failure,omitempty"`
	Name    []byte      `json:"name,omitempty"`
	Mode    fs.FileMode `json:"mode,omitempty"`
	SHA256  []byte      `json:"sha256,omitempty"`
}

// agree ends a stage. It returns rank 0's report, or an error if any rank has failed.
func (b *broadcast) agree(ctx context.Context, own report, failure error) (root report, err error) {
	if failure != nil {
		own.Failure = string(wire.Text(failure.Error()))
	}
	text, err := json.Marshal(own)
	if err != nil {
		return root, err
	}
	all, err := b.group.Exchange(ctx, text)
	if failure != nil {
		return root, fmt.Errorf("rank %d: %w", b.group.Rank(), failure)
	}
	for rank, text := range all {
		var r report
		if err := json.Unmarshal(text, &r); err != nil {
			return root, fmt.Errorf("rank %d is not running weft bcast: %w", rank, err)
		}
		if rank == 0 {
			root = r
		}
		if r.Failure != "" {
			return root, fmt.Errorf("rank %d: %s", rank, wire.ParseText([]byte(r.Failure)))
		} else if !bytes.Equal(r.SHA256, root.SHA256) {
			return root, fmt.Errorf("rank %d has a copy with SHA-256 %.32x, in place of %.32x", rank, r.SHA256, root.SHA256)
		}
	}
	return root, err
}

func (b *broadcast) run(ctx context.Context, src, dst string) error {
	var file report
	var err error
	if b.group.Rank() == 0 {
		if file, err = b.open(src); b.source != nil {
			defer b.source.Close()
		}
	}
	if file, err = b.agree(ctx, file, err); err != nil {
		return err
	}

	out := io.Discard
	var d *draft
	dst, existing, err := destination(dst, string(file.Name))
	if err == nil && (b.source == nil || !os.SameFile(existing, b.opened)) {
		if d, err = newDraft(dst, file.Mode.Perm()); err == nil {
			defer d.discard()
			out = d.file
		}
	}
	if _, err = b.agree(ctx, report{}, err); err != nil {
		return err
	}

	hash := sha256.New()
	if err = b.transfer(ctx, io.MultiWriter(out, hash)); err != nil {
		return err
	}
	if err = b.checkSource(); err == nil && d != nil {
		err = d.file.Sync()
	}
	if _, err = b.agree(ctx, report{SHA256: hash.Sum(nil)}, err); err != nil {
		return err
	}

	if d != nil {
		err = d.publish()
	}
	if _, err = b.agree(ctx, report{}, err); err != nil {
		return err
	}
	if strings.ContainsFunc(dst, unicode.IsControl) {
		dst = strconv.Quote(dst)
	}
	_, err = fmt.Printf("%x  %s\n", hash.Sum(nil), dst)
	return err
}

func (b *broadcast) open(src string) (r report, err error) {
	// Opening a pipe would wait for its writer.
	if info, err := os.Stat(src); err != nil {
		return r, err
	} else if !info.Mode().IsRegular() {
		return r, fmt.Errorf("%s is not a regular file", src)
	}
	if b.source, err = os.Open(src); err != nil {
		return r, err
	}
	if b.opened, err = b.source.Stat(); err != nil {
		return r, err
	}
	return report{Name: []byte(filepath.Base(src)), Mode: b.opened.Mode().Perm()}, nil
}

// destination resolves a directory to a file in it, and a link to its target, if that exists. It describes what is there now, if anything.
func destination(dst, name string) (string, fs.FileInfo, error) {
	info, err := os.Stat(dst)
	if err == nil && info.IsDir() || os.IsPathSeparator(dst[len(dst)-1]) {
		if !filepath.IsLocal(name) || filepath.Base(name) != name {
			return "", nil, fmt.Errorf("rank 0 calls the file %q, which is no plain name", name)
		}
		// Join would drop a link that comes before "..".
		if !os.IsPathSeparator(dst[len(dst)-1]) {
			dst += string(filepath.Separator)
		}
		dst += name
		info, err = os.Stat(dst)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return dst, nil, nil
	case err != nil:
		return "", nil, err
	case !info.Mode().IsRegular():
		return "", nil, fmt.Errorf("%s exists, and is not a regular file", dst)
	}
	if link, err := os.Lstat(dst); err == nil && link.Mode()&fs.ModeSymlink != 0 {
		dst, err = filepath.EvalSymlinks(dst)
		return dst, info, err
	}
	return dst, info, nil
}

func (b *broadcast) transfer(ctx context.Context, out io.Writer) error {
	if b.source == nil {
		m, err := b.group.Probe(ctx, 0)
		if err != nil {
			return err
		}
		return m.CopyTo(ctx, out)
	}
	if b.progress {
		bar := newProgress(os.Stderr, isTerminal(os.Stderr), b.opened.Size())
		defer bar.finish()
		out = io.MultiWriter(out, bar)
	}
	return b.group.MulticastFrom(ctx, io.TeeReader(b.source, out), b.opened.Size(), group.MulticastOptions{Schedule: b.schedule, Confirm: true})
}

// checkSource fails if the copies may be of no one state of the file.
func (b *broadcast) checkSource() error {
	if b.source == nil {
		return nil
	}
	now, err := b.source.Stat()
	if err != nil {
		return err
	}
	if more, _ := b.source.Read(make([]byte, 1)); more > 0 || now.Size() != b.opened.Size() || !now.ModTime().Equal(b.opened.ModTime()) {
		return fmt.Errorf("%s changed while it was read", b.source.Name())
	}
	return nil
}
