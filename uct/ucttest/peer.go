package ucttest

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/weft/weft/uct"
)

const (
	// peerVariable is "bare:" or "completed:" and a transport's name, in a process
	// that is to serve as the peer.
	peerVariable = "UCTTEST_PEER"
	// peerMark starts the line of output that holds the peer's address and key.
	peerMark = "ucttest peer: "

	peerRegionSize = 4096
)

// servedAsPeer returns false in the suite's own process. In a peer's, it never returns
// if transport is the one to serve, and otherwise returns true.
func servedAsPeer(transport uct.Transport) bool {
	table, name, isPeer := strings.Cut(os.Getenv(peerVariable), ":")
	if !isPeer || name != transport.Name {
		return isPeer
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // however it ends, the suite has gone
		os.Exit(1)
	}()
	r := newSession(Suite{Transport: transport}).run(test{rule: "the peer serves", bare: table == "bare", run: serve})
	fmt.Println(r.Err)
	os.Exit(1)
	return true
}

// serve announces an interface and a region, and echoes messages until it is killed.
func serve(t *trial) {
	t.devices = t.chooseDevices()
	n := t.open()
	key := n.expose(allocated, peerRegionSize, allRights).region.Key()
	fmt.Printf("\n%s%x%x\n", peerMark, key[:], n.address())
	for ; ; t.step() {
		for _, e := range n.ends {
			for len(e.inbox) > 0 && e.AMShort(e.inbox[0].id, e.inbox[0].header, e.inbox[0].data) != uct.ErrNoResource {
				e.inbox = e.inbox[1:]
			}
		}
	}
}

// process is a peer in another process.
type process struct {
	address []byte
	key     uct.Key // of a region of peerRegionSize bytes
	kill    func()
}

func (t *trial) startPeer() process {
	binary, err := os.Executable()
	t.ok(err, "finding the running binary")
	table := "completed"
	if t.test.bare {
		table = "bare"
	}
	cmd := exec.Command(binary, t.PeerArgs...)
	cmd.Env = append(os.Environ(), peerVariable+"="+table+":"+t.Transport.Name)
	_, err = cmd.StdinPipe() // closes with this process at the latest
	t.ok(err, "making a pipe")
	output, err := cmd.StdoutPipe()
	t.ok(err, "making a pipe")
	cmd.Stderr = cmd.Stdout
	t.ok(cmd.Start(), "starting the peer process")
	kill := sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // it may have exited
		_ = cmd.Wait()         // it never succeeds
	})
	t.cleanup(kill)

	// Starting a process is not the transport's doing, and gets all the time it needs.
	type answer struct {
		announced []byte
		other     string
	}
	answers := make(chan answer, 1)
	go func() {
		announced, other := readAnnouncement(output)
		answers <- answer{announced, other}
		_, _ = io.Copy(io.Discard, output) // so that a peer that logs never blocks
	}()
	for start := time.Now(); len(answers) == 0; t.step() {
		t.require(time.Since(start) < max(t.patience, defaultPatience), "the peer process has not opened the transport")
	}
	a, keySize := <-answers, len(uct.Key{})
	t.require(len(a.announced) >= keySize, "the peer process, with arguments %q, ended before it served:\n%s", t.PeerArgs, a.other)
	return process{address: a.announced[keySize:], key: uct.Key(a.announced), kill: kill}
}

// readAnnouncement returns the bytes that serve prints, or else all the output.
func readAnnouncement(output io.Reader) (announced []byte, other string) {
	var all strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if text, ok := strings.CutPrefix(lines.Text(), peerMark); ok {
			if announced, err := hex.DecodeString(text); err == nil {
				return announced, ""
			}
		}
		all.WriteString(lines.Text() + "\n")
	}
	return nil, all.String()
}
