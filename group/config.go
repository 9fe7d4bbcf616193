package group

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"

	"github.com/weft/weft/group/internal/schedule"
	"github.com/weft/weft/internal/setting"
)

// MaxMembers is the most members that a group has.
const MaxMembers = schedule.MaxMembers

// Config says which group to join, and as whom. Under a launcher, the zero Config is the one to use.
// A zero field takes the environment variable named, and then what the launcher says.
type Config struct {
	// Rank is this member's number, from 0 to Size-1. Unless Size or Members is set here, both come from
	// WEFT_GROUP_RANK and WEFT_GROUP_SIZE, or from the launcher.
	Rank, Size int
	// Root is the host:port at which rank 0 listens. It is not needed under PMI or torchrun. WEFT_GROUP_ROOT.
	Root string
	// Members gives every rank's host:port, in place of Size and Root. WEFT_GROUP_MEMBERS, with commas.
	Members []string
	// Job is the same for all members, and keeps others out: choose what they cannot guess. It is needed
	// where the launcher names no job. WEFT_GROUP_JOB.
	Job string
	// Listen is the host:port that this member binds. By default that is the port that Root or Members
	// gives it, or else any, on every interface; but only on loopback if they say so. WEFT_GROUP_LISTEN.
	Listen string
}

// settle checks c, and fills in what follows from the rest.
func (c *Config) settle() error {
	if len(c.Members) > 0 {
		if c.Size != 0 && c.Size != len(c.Members) {
			return fmt.Errorf("the size is %d, and %d members are listed", c.Size, len(c.Members))
		}
		c.Size, c.Root = len(c.Members), c.Members[0]
	}
	if err := checkPlace(c.Rank, c.Size); err != nil {
		return err
	}
	ranks := map[string]int{}
	for rank, addr := range c.Members {
		if other, twice := ranks[addr]; twice {
			return fmt.Errorf("ranks %d and %d are both listed at %s", other, rank, quote(addr))
		}
		if ranks[addr] = rank; !setting.IsHostPort(addr) {
			return fmt.Errorf("rank %d is listed at %s, which is no host:port", rank, quote(addr))
		}
	}
	switch {
	case c.Root != "" && !setting.IsHostPort(c.Root):
		return fmt.Errorf("the root address, %s, is no host:port", quote(c.Root))
	case c.Size == 1:
		c.Root, c.Members, c.Listen = "", nil, cmp.Or(c.Listen, "127.0.0.1:0")
		return nil
	case c.Root == "":
		return errors.New("nothing says where rank 0 is: set " + rootVariable + " to a host:port of its, for every member")
	case c.Job == "":
		return errors.New("nothing names the job: set " + jobVariable + " to a text that only its members know")
	}
	host, port, _ := net.SplitHostPort(cmp.Or(c.address(), c.Root))
	if c.address() == "" {
		port = "0"
	}
	// A name may stand for a proxy, or resolve differently here, so only loopback is bound as it is given.
	if ip, _ := netip.ParseAddr(host); !ip.IsLoopback() && host != "localhost" {
		host = ""
	}
	c.Listen = cmp.Or(c.Listen, net.JoinHostPort(host, port))
	return nil
}

// address is where the others expect this member, if they do.
func (c *Config) address() string {
	if len(c.Members) > 0 {
		return c.Members[c.Rank]
	}
	if c.Rank == 0 {
		return c.Root
	}
	return ""
}

func checkPlace(rank, size int) error {
	if size < 1 || size > MaxMembers {
		return fmt.Errorf("the size is %d, and must be from 1 to %d", size, MaxMembers)
	}
	return checkRank(rank, size)
}

func checkRank(rank, size int) error {
	if rank < 0 || rank >= size {
		return fmt.Errorf("a group of %d has no rank %d", size, rank)
	}
	return nil
}

// quote keeps to itself what is long enough to be a ticket.
func quote(addr string) string {
	if len(addr) > 48 {
		return fmt.Sprintf("a text of %d bytes", len(addr))
	}
	return strconv.Quote(addr)
}
