package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync/atomic"

	"github.com/weft/weft/group/internal/pmi"
	"github.com/weft/weft/internal/setting"
)

var (
	rankVariable = setting.GroupRank.Name
	sizeVariable = setting.GroupSize.Name
	rootVariable = setting.GroupRoot.Name
	jobVariable  = setting.GroupJob.Name
)

// launcher is the variables by which one kind tells a process its place.
type launcher struct {
	rank, size string
	job        []string // together they name the job
}

// launchers has those first that are commonly run by a later one, whose variables they pass on.
var launchers = []launcher{
	{rank: rankVariable, size: sizeVariable},
	torchrun,
	{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", []string{"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
	{"PMI_RANK", "PMI_SIZE", slurmJob},
	{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", slurmJob},
	{rank: "JOB_COMPLETION_INDEX", size: sizeVariable},
}

var (
	torchrun = launcher{"RANK", "WORLD_SIZE", []string{"TORCHELASTIC_RUN_ID", "MASTER_PORT"}}
	slurmJob = []string{"SLURM_JOB_ID", "SLURM_STEP_ID"}
)

// readEnvironment fills in c's zero fields. It reports whether the rest must come through PMI.
func (c *Config) readEnvironment() (byPMI bool, err error) {
	c.Job, c.Listen = cmp.Or(c.Job, setting.GroupJob.Text()), cmp.Or(c.Listen, setting.GroupListen.Text())
	if c.Root == "" && len(c.Members) == 0 {
		// They are checked by settle, as the fields are.
		c.Root = setting.GroupRoot.Text()
		if list := setting.GroupMembers.Text(); list != "" {
			c.Members = setting.SplitMembers(list)
		}
	} else if len(c.Members) > 0 {
		return false, nil
	}
	if c.Size != 0 {
		return false, nil
	}
	if c.Rank != 0 {
		return false, errors.New("Config.Rank is set without Size or Members")
	}
	rootless := c.Root == "" && len(c.Members) == 0
	for _, l := range launchers {
		if l.rank == "PMI_RANK" && rootless && (os.Getenv("PMI_FD") != "" || os.Getenv("PMI_PORT") != "") {
			return true, nil
		}
		// A bare RANK may mean anything, and a batch script has SLURM_PROCID too.
		if os.Getenv(l.rank) != "" && (l.size == sizeVariable || os.Getenv(l.size) != "") {
			return false, c.follow(l, rootless)
		}
	}
	return false, errors.New("no launcher has given this process a rank: run it under mpiexec, mpirun, srun or torchrun, or set " +
		rankVariable + ", " + sizeVariable + ", " + rootVariable + " and " + jobVariable)
}

func (c *Config) follow(l launcher, rootless bool) (err error) {
	if c.Rank, err = number(l.rank); err != nil {
		return err
	}
	if len(c.Members) == 0 || os.Getenv(l.size) != "" {
		if c.Size, err = number(l.size); err != nil {
			return err
		}
	}
	if c.Job == "" {
		for _, name := range l.job {
			if value := os.Getenv(name); value != "" {
				c.Job += name + "=" + value + " "
			}
		}
	}
	if host := os.Getenv("MASTER_ADDR"); l.rank == torchrun.rank && rootless && host != "" {
		port, err := number("MASTER_PORT")
		c.Root = net.JoinHostPort(host, strconv.Itoa(port+1)) // torch's own store has that one
		return err
	}
	return nil
}

func number(variable string) (int, error) {
	text := os.Getenv(variable)
	if text == "" {
		return 0, errors.New(variable + " is not set")
	}
	n, err := setting.ParseWhole(text)
	if err != nil {
		return 0, fmt.Errorf("%s is %.40q, and must be a whole number", variable, text)
	}
	return n, nil
}

// pmiUsed guards the launcher's descriptor, whose number means something else once it is closed.
var pmiUsed atomic.Bool

func openPMI(ctx context.Context) (*pmi.Client, error) {
	if pmiUsed.Swap(true) {
		return nil, errors.New("PMI serves a process only once: for a further group, set Config.Root and Config.Job")
	}
	if os.Getenv("PMI_FD") == "" {
		id, err := number("PMI_ID")
		if err != nil {
			return nil, err
		}
		return pmi.Dial(ctx, os.Getenv("PMI_PORT"), id)
	}
	fd, fdErr := number("PMI_FD")
	rank, rankErr := number("PMI_RANK")
	size, sizeErr := number("PMI_SIZE")
	if err := cmp.Or(fdErr, rankErr, sizeErr); err != nil {
		return nil, err
	}
	return pmi.Inherit(fd, rank, size)
}
