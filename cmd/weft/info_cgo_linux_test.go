//go:build cgo

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/ucp"
)

var infoVM = flag.Bool("rdma-vm", false, "boot the RDMA VM for the test of weft info that needs devices")

func TestInfoWithoutLibibverbs(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "libibverbs.so.1"), nil, 0o600)) // it hides the real one
	infoSetenv(t, "LD_LIBRARY_PATH="+dir)
	infoAssertSkip(t, infoJSON(t, 0).PassedOver, "rc", "^cannot load libibverbs: ", "install rdma-core")
}

// As a listener, this program prints its ticket, and succeeds if its one peer closes cleanly.
func init() {
	if os.Getenv("INFO_TEST_LISTENER") == "" {
		return
	}
	w := must(ucp.NewWorker(ucp.Config{}))
	l := must(w.ListenByTicket())
	fmt.Println(l.Ticket())
	os.Stdout.Close()
	e := must(l.Accept(context.Background()))
	if <-e.Done(); !errors.Is(e.Err(), ucp.ErrPeerClosed) {
		log.Fatal(e.Err())
	}
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

// infoInVM prints a report for each situation. Neither the memlock limit nor Yama binds root.
const infoInVM = `
install "$1" /run/weft
info() { "$@" /run/weft info --json; }
nobody="setpriv --reuid 65534 --regid 65534 --clear-groups"

chmod 600 /dev/infiniband/uverbs*
info $nobody
chmod 666 /dev/infiniband/uverbs*
echo 1 >/proc/sys/kernel/yama/ptrace_scope
(ulimit -l 64; info $nobody)

ip link add spare0 type veth peer name spare1
rdma link add down0 type rxe netdev spare0
export WEFT_TRANSPORTS=^shm
mkfifo /run/ticket
INFO_TEST_LISTENER=1 WEFT_DEVICES=lo,rxe1 "$2" >/run/ticket &
WEFT_DEVICES=^rxe1 /run/weft info --json --ticket-file /run/ticket
wait $!

mount -t tmpfs none /dev/infiniband
info
for device in down0 rxe0 rxe1; do rdma link delete $device; done
info
`

func TestInfoOnRDMADevices(t *testing.T) {
	if !*infoVM {
		t.Skip("boots the RDMA VM, given -rdma-vm: run tests/rdma")
	}
	infoSetenv(t, "WEFT_DEVICES=")
	cmd := exec.CommandContext(t.Context(), "../../tests/rdma-vm", "bash", "-ec", infoInVM, "bash", binary, must(os.Executable()))
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	require.NoError(t, err, "%s", output)
	reports := json.NewDecoder(bytes.NewReader(output))
	next := func() (r infoReport) {
		require.NoError(t, reports.Decode(&r))
		return r
	}

	infoAssertSkip(t, next().PassedOver, "rc rxe0", "ibv_open_device", "read and write /dev/infiniband/uverbs")

	r := next()
	infoAssertSkip(t, r.PassedOver, "rc rxe0", `memlock limit \(ulimit -l\) is 64 KiB`, "ulimit -l unlimited")
	infoAssertSkip(t, r.PassedOver, "shm process_vm_readv", "Yama.*is 1", "ptrace_scope=0")

	r = next()
	rc := infoFindTransport(t, r, "rc")
	require.Len(t, rc.Devices, 1)
	assert.Equal(t, infoDevice{"rxe0:1", rc.Cost, "Soft-RoCE, 10 Gb/s, MTU 4096, inline 220 B, not atomic with the CPU"}, rc.Devices[0])
	assert.Equal(t, []string{"rc"}, r.Peer.Plan[0].Transports)
	assert.Equal(t, infoFind(t, r.Peer.Plan, func(route infoRoute) bool { return route.Op == "atomic" }).Protocol, string(rc.Atomics))
	for _, skips := range [][]infoSkip{r.PassedOver, r.Peer.PassedOver} {
		infoAssertSkip(t, skips, "rc down0:1", "the port is down", "cable")
		infoAssertSkip(t, skips, "rc rxe1:1", "not allowed by WEFT_DEVICES", "take it out")
	}

	infoAssertSkip(t, next().PassedOver, "rc", "the kernel has down0, rxe0, rxe1", "/dev/infiniband")
	infoAssertSkip(t, next().PassedOver, "rc", "this machine has no RDMA device", "driver")
}
