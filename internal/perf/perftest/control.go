package perftest

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"
)

// The control connection carries lines of JSON:
//
//	client → server   Protocol and Job
//	client ← server   Ways
//	client ⇄ server   an empty message at every beat
//	client ⇄ server   Bye, with an Error if that is why; the other answers in kind
const protocol = "weft perf 1"

type message struct {
	Protocol string   `json:"protocol,omitempty"`
	Job      *Options `json:"job,omitempty"`
	Ways     []way    `json:"ways,omitempty"`
	Bye      bool     `json:"bye,omitempty"`
	Error    string   `json:"error,omitempty"`
}

// way is how one of the client's threads reaches its partner.
type way struct {
	Port    uint16 `json:"port,omitempty"`    // of a ucp worker, on the server's host
	Secret  string `json:"secret,omitempty"`  // what that wants as the dial's payload
	Address []byte `json:"address,omitempty"` // of a uct interface
}

const (
	maxMessage = 64 << 10
	maxError   = 1 << 10
	// A side is lost when it has been silent for so many of the other's beats. They are
	// counted, and not timed, so that a side that was stopped itself does not blame its peer.
	silentBeats = 6
	// byePatience is how long a side waits for the answer to its Bye.
	byePatience = 5 * time.Second
)

var (
	// ErrPeerLost reports that the other side has gone without a word.
	ErrPeerLost = errors.New("peer lost")

	errBye = errors.New("the other side has ended the session")
)

// control is one end of a control connection.
type control struct {
	conn  net.Conn
	lines *bufio.Scanner
	peer  string // "the server" or "the client"

	sending sync.Mutex
	missed  atomic.Int32 // beats; the reader clears what the beater adds up
	ways    chan []way

	ended   chan struct{} // closed when verdict is set
	end     sync.Once
	verdict error // errBye, or why the peer has gone
}

func newControl(conn net.Conn, peer string) *control {
	c := &control{conn: conn, lines: bufio.NewScanner(conn), peer: peer, ways: make(chan []way, 1), ended: make(chan struct{})}
	c.lines.Buffer(nil, maxMessage)
	return c
}

func (c *control) send(m message) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	return errors.Join(c.conn.SetWriteDeadline(time.Now().Add(byePatience)), json.NewEncoder(c.conn).Encode(m))
}

func (c *control) recv() (m message, err error) {
	if !c.lines.Scan() {
		if err = c.lines.Err(); err == nil {
			err = io.EOF
		}
		return m, err
	}
	if json.Unmarshal(c.lines.Bytes(), &m) != nil {
		return m, errForeign
	}
	return m, nil
}

var errForeign = errors.New("it does not speak weft perf's protocol")

// session calls work with a context that ends when the peer leaves, dies or falls silent, and
// then takes leave. It returns what went wrong first, on either side, and closes the connection.
// The caller must keep the data's connections open until then, or the peer would report their end.
func (c *control) session(ctx context.Context, beat time.Duration, work func(context.Context) error) error {
	var running sync.WaitGroup
	defer running.Wait()
	defer c.conn.Close()
	working, cancel := context.WithCancel(ctx)
	defer cancel()
	running.Go(c.read)
	running.Go(func() {
		c.beat(beat)
		cancel()
	})

	err := work(working)
	switch {
	case ctx.Err() != nil && err != nil:
		err = errInterrupted
	case working.Err() != nil && err != nil:
		err = errBye // it is only the consequence of the verdict
	}
	bye := message{Bye: true}
	if err != nil && err != errBye {
		bye.Error = err.Error()[:min(len(err.Error()), maxError)]
	}
	_ = c.send(bye) // the verdict tells whether the peer is there
	select {
	case <-c.ended:
	case <-time.After(byePatience):
		c.conclude(c.lost(errors.New("it does not answer")))
	}
	switch {
	case c.verdict == errBye:
		return err
	case err == errBye || errors.Is(c.verdict, ErrPeerLost):
		return c.verdict
	}
	return errors.Join(err, c.verdict)
}

var errInterrupted = errors.New("interrupted")

func (c *control) conclude(verdict error) {
	c.end.Do(func() {
		c.verdict = verdict
		close(c.ended)
	})
}

func (c *control) lost(cause error) error {
	if cause == io.EOF {
		cause = errors.New("it has closed the connection")
	}
	return fmt.Errorf("%w: %s at %v: %w", ErrPeerLost, c.peer, c.conn.RemoteAddr(), cause)
}

func (c *control) read() {
	for {
		m, err := c.recv()
		c.missed.Store(0)
		switch {
		case err != nil:
			c.conclude(c.lost(err))
			return
		case m.Bye && m.Error != "":
			c.conclude(fmt.Errorf("%s says: %s", c.peer, printable(m.Error[:min(len(m.Error), maxError)])))
			return
		case m.Bye:
			c.conclude(errBye)
			return
		case m.Ways != nil:
			select {
			case c.ways <- m.Ways:
			default: // only the first are asked for
			}
		}
	}
}

// beat returns when there is a verdict.
func (c *control) beat(every time.Duration) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-c.ended:
			return
		case <-ticker.C:
		}
		if c.missed.Add(1) > silentBeats {
			c.conclude(c.lost(fmt.Errorf("it has been silent for %v", silentBeats*every)))
		} else {
			_ = c.send(message{}) // the reader notices a broken connection
		}
	}
}

// printable returns a peer's text as one line that cannot steer a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, strings.ReplaceAll(text, "\n", "; "))
}
