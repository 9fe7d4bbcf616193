package tests

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/leaktest"
)

// Users that need not exist.
const boxAlice, boxBob, boxCarol = 61001, 61002, 61003

// boxPair starts a dialer and a listener on one host.
func boxPair(t *testing.T, dialer, listener boxSpec) duo {
	h := newRailHost(t)
	return duo{boxStart(h, dialer), boxStart(h, listener)}
}

// boxesApart starts them on the two of boxHosts.
func boxesApart(t *testing.T, dialer, listener boxSpec) duo {
	hosts := boxHosts(t)
	return duo{boxStart(hosts[0], dialer), boxStart(hosts[1], listener)}
}

func boxConfined(how ...string) boxSpec { return boxSpec{confine: how} }

// boxRequireMapped checks that each of d maps what it attaches.
func boxRequireMapped(d duo) {
	d[0].t.Helper()
	before := [2]int{len(boxMappings(d[0])), len(boxMappings(d[1]))}
	boxUse(d)
	for k, c := range d {
		require.Len(c.t, boxMappings(c), before[k]+2, "its own region and the peer's")
	}
}

func TestBoxesInTheirOwnNamespaces(t *testing.T) {
	const apart = syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS
	first := []string{"pid 1"}
	for name, specs := range map[string][2]boxSpec{
		"both pid 1":              {{namespaces: apart, confine: first}, {namespaces: apart, confine: first}},
		"sibling user namespaces": {{uid: boxAlice, namespaces: apart | syscall.CLONE_NEWUSER}, {uid: boxBob, namespaces: apart | syscall.CLONE_NEWUSER}},
		"two users":               {{uid: boxAlice}, {uid: boxBob}},
		"no proc":                 {boxConfined("no /proc"), boxConfined("no /proc")},
	} {
		run(t, name+"/sharing the network", func(t *testing.T) {
			d := boxPair(t, specs[0], specs[1])
			boxJoin(d, "shm", "127.0.0.1")
			boxRequireMapped(d)
		})
		run(t, name+"/sharing a directory", func(t *testing.T) {
			dialer, listener := specs[0], specs[1]
			dialer.dir = boxDir(t)
			listener.dir = dialer.dir
			d := duo{boxStart(newRailHost(t), dialer), boxStart(newRailHost(t), listener)}
			ticket, _ := boxListen(d[1], "", "")
			boxRequireMapped(meetAt(ticket, "shm", d[0], d[1]))
		})
		run(t, name+"/sharing a veth", func(t *testing.T) {
			d := boxesApart(t, specs[0], specs[1])
			boxJoin(d, "tcp", boxServer)
			d.requireSkipped("shm", "another network namespace.*WEFT_SHM_DIR")
		})
	}
}

func TestBoxesNeedNoDevShm(t *testing.T) {
	for _, state := range []string{"tiny", "full", "read-only", "absent"} {
		run(t, state, func(t *testing.T) {
			spec := boxConfined(state + " /dev/shm")
			d := boxPair(t, spec, spec)
			boxJoin(d, "shm", "127.0.0.1")
			boxRequireMapped(d)
		})
	}
}

func init() {
	boxOrders["resize"] = func(_ *boxPuppet, _ context.Context, o order) (string, error) {
		file, err := os.OpenFile("/proc/self/map_files/"+o.Addr, os.O_RDWR, 0)
		if err != nil {
			return "", err
		}
		defer file.Close()
		for _, err := range []error{
			file.Truncate(0), file.Truncate(4096), file.Truncate(1 << 30), errOf(os.OpenFile(file.Name(), os.O_RDWR|os.O_TRUNC, 0)),
			errOf(unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_FUTURE_WRITE)),
		} {
			if !errors.Is(err, unix.EPERM) {
				return "", errors.Join(fmt.Errorf("%s was not sealed", o.Addr), err)
			}
		}
		return "", nil
	}
}

func TestBoxCannotShrinkWhatItShares(t *testing.T) {
	leaktest.Check(t)
	d := boxPair(t, boxSpec{}, boxSpec{})
	boxMeet(d, "shm", boxTicket(d[1]))
	for _, c := range d {
		mappings := boxMappings(c)
		require.Len(t, mappings, 3, "the segment and two regions")
		for _, addresses := range mappings {
			c.do(order{Op: "resize", Addr: addresses})
		}
	}
	boxUse(d)
}

// boxTicket has c listen by ticket alone.
func boxTicket(c *child) string {
	c.t.Helper()
	ticket, _ := boxListen(c, "", "")
	return ticket
}

func TestBoxWithAnUnusableDirectory(t *testing.T) {
	for state, reason := range map[string]string{"read-only": "read-only file system", "full": "no space left"} {
		run(t, state, func(t *testing.T) {
			hosts, dir := boxHosts(t), boxDir(t)
			listener := boxStart(hosts[1], boxSpec{dir: dir, confine: []string{state + " directory"}})
			ticket, _ := boxListen(listener, ":0", "")
			boxMeet(duo{boxStart(hosts[1], boxSpec{dir: dir}), listener}, "shm", ticket)
			d := duo{boxStart(hosts[0], boxSpec{dir: dir}), listener}
			boxMeet(d, "tcp", ticket)
			d.requireSkipped("shm", "cannot listen in its WEFT_SHM_DIR: "+reason)
		})
	}
	run(t, "read-only at the dialer", func(t *testing.T) {
		dir := boxDir(t)
		boxJoin(boxesApart(t, boxSpec{dir: dir, confine: []string{"read-only directory"}}, boxSpec{dir: dir}), "shm", boxServer)
	})
	run(t, "not the same", func(t *testing.T) {
		d := boxesApart(t, boxSpec{dir: boxDir(t)}, boxSpec{dir: boxDir(t)})
		boxJoin(d, "tcp", boxServer)
		d.requireSkipped("shm", "shares no WEFT_SHM_DIR")
	})
	run(t, "removed under a worker", func(t *testing.T) {
		dir := filepath.Join(boxDir(t), "brief")
		require.NoError(t, os.Mkdir(dir, 0o700))
		defer os.Remove(dir) // in case of a skip
		d := boxesApart(t, boxSpec{dir: dir}, boxSpec{dir: dir})
		require.NoError(t, os.Remove(dir))
		boxJoin(d, "tcp", boxServer)
		d.requireSkipped("shm", "cannot listen in its WEFT_SHM_DIR: no such file")
	})
	run(t, "absent", func(t *testing.T) {
		c := boxSpawn(newRailHost(t), boxSpec{dir: filepath.Join(boxDir(t), "absent")})
		require.Regexp(t, "WEFT_SHM_DIR.*absent: no such file", boxFails(c, order{Op: "open"}))
	})
}
