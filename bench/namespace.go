//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// self runs this program again, even if its file has been replaced.
const self = "/proc/self/exe"

// runIsolated runs the session in a new network namespace, and waits for it.
func runIsolated(ctx context.Context, args []string) error {
	cmd := sessionCommand(ctx, args)
	err := cmd.Start()
	if errors.Is(err, unix.EPERM) {
		// Root in a user namespace of its own may make a network namespace.
		cmd = sessionCommand(ctx, args)
		attr := cmd.SysProcAttr
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("make a network namespace: %w; %s", err, privilegeHint)
	}
	err = cmd.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exitStatus(exit.ExitCode())
	}
	return err
}

const privilegeHint = "this needs CAP_SYS_ADMIN and CAP_NET_ADMIN, or a system that allows unprivileged user namespaces"

func sessionCommand(ctx context.Context, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+roleSession)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &unix.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Pdeathsig: unix.SIGKILL}
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // so that it still reports
	return cmd
}

// raiseLoopback brings loopback up in a new namespace. It refuses one that is in
// use, because ucx_perftest listens on every interface.
func raiseLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			return fmt.Errorf("not in a new network namespace: %s is up; unset %s", i.Name, roleVariable)
		}
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd)
	req, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	req.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, req); err != nil {
		return fmt.Errorf("bring loopback up: %w; %s", err, privilegeHint)
	}
	return nil
}
