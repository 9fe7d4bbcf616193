package perftest

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/internal/setting"
	"github.com/weft/weft/ucp"
)

// DefaultPort is ucx_perftest's.
const DefaultPort = 13337

// greetingPatience is how long a connection may keep the next waiting.
const greetingPatience = 3 * time.Second

// Server does one client's job, as ucx_perftest's does.
type Server struct {
	// Options are the server's own flags. A job that differs from them is refused.
	Options Options
	// Status is told what happens, in printable lines.
	Status func(line string)

	host host
}

// Serve listens at a host:port until a client has come, and returns when that has left.
func (s Server) Serve(ctx context.Context, address string) error {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	s.Status(fmt.Sprintf("Waiting for connection at %v", l.Addr()))
	c, hello, err := s.awaitClient(ctx, l)
	if err != nil {
		return err
	}
	s.Status(fmt.Sprintf("Accepted connection from %v", c.conn.RemoteAddr()))
	return s.attend(ctx, c, hello, ipOf(l.Addr()))
}

// awaitClient closes l. It passes over whatever else connects, such as a script's check that the port is open.
func (s Server) awaitClient(ctx context.Context, l net.Listener) (*control, message, error) {
	defer l.Close()
	defer context.AfterFunc(ctx, func() { l.Close() })()
	for {
		conn, err := l.Accept()
		if err != nil {
			return nil, message{}, err
		}
		c := newControl(conn, "the client")
		hello, err := c.greeting(ctx)
		if err == nil {
			return c, hello, nil
		}
		s.Status(fmt.Sprintf("Passed over a connection from %v: %v", conn.RemoteAddr(), err))
		conn.Close()
	}
}

func (c *control) greeting(ctx context.Context) (message, error) {
	ctx, cancel := context.WithTimeout(ctx, greetingPatience)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { c.conn.Close() })
	m, err := c.recv()
	switch {
	case !stop():
		return m, errors.New("it has sent no greeting")
	case err != nil || m.Protocol == "":
		return m, errForeign
	}
	return m, nil
}

// attend does the job of a client that has come to a listener at the address bound.
func (s Server) attend(ctx context.Context, c *control, hello message, bound netip.Addr) (err error) {
	var opened closers
	defer opened.closeAfter(&err)
	err = c.session(ctx, s.host.beatEvery(), func(ctx context.Context) error {
		j, err := s.jobOf(hello)
		if err != nil {
			return err
		}
		s.Status(describe(j))
		if j.Tests[0].Layer == UCT {
			return s.answerUCT(ctx, c, j, &opened)
		}
		return s.answerUCP(ctx, c, j, bound, &opened)
	})
	if err == errBye {
		return nil
	}
	return err
}

func (s Server) jobOf(hello message) (Job, error) {
	if hello.Protocol != protocol || hello.Job == nil {
		return Job{}, fmt.Errorf("the client speaks %.40q, and the server %q", hello.Protocol, protocol)
	}
	j, err := s.Options.accept(*hello.Job)
	if s.Options.Device == "" && setting.Devices.Text() != "" && !s.host.loopback {
		j.Devices = "" // a client does not overrule this host's setting
	}
	return j, err
}

func describe(j Job) string {
	what, sizes := j.Tests[0].Name, perf.FormatSize(j.Sizes[0])
	if j.IsOverview() {
		what += " and " + j.Tests[1].Name
	}
	if len(j.Sizes) > 1 {
		sizes = fmt.Sprintf("%d sizes", len(j.Sizes))
	}
	return fmt.Sprintf("Serving %s at %s", what, sizes)
}

func (s Server) answerUCT(ctx context.Context, c *control, j Job, opened *closers) error {
	side, devices, err := s.host.openInterface(j)
	if err != nil {
		return err
	}
	*opened = append(*opened, side.Close)
	var at netip.Addr
	if devices.Names == nil { // with nothing else to go by, the data takes the way that the client came
		at = ipOf(c.conn.LocalAddr())
	}
	address, err := side.Listen(at)
	if err == nil {
		err = c.send(message{Ways: []way{{Address: address}}})
	}
	if err != nil {
		return err
	}
	return side.Answer(ctx, j.admit)
}

// answerUCP gives each thread a worker of its own, as ucx_perftest does.
func (s Server) answerUCP(ctx context.Context, c *control, j Job, bound netip.Addr, opened *closers) error {
	listeners, servers, ways := make([]*ucp.Listener, j.Threads), make([]*perf.Server, j.Threads), make([]way, j.Threads)
	for k := range j.Threads {
		w, err := s.host.newWorker(j)
		if err != nil {
			return err
		}
		*opened = append(*opened, func() error {
			if servers[k] != nil {
				return servers[k].Close()
			}
			return w.Close()
		})
		if listeners[k], ways[k], err = listenForClient(w, bound); err != nil {
			return err
		}
	}
	if err := c.send(message{Ways: ways}); err != nil {
		return err
	}
	return together(ctx, j.Threads, func(ctx context.Context, k int) error {
		ep, err := listeners[k].Accept(ctx)
		if err = errors.Join(err, listeners[k].Close()); err != nil {
			return err
		}
		servers[k] = perf.NewServer(ep, j.Manner)
		return servers[k].Answer(ctx, j.admit)
	})
}

// listenForClient admits only the one who is given the way.
func listenForClient(w *ucp.Worker, at netip.Addr) (*ucp.Listener, way, error) {
	secret := rand.Text()
	l, err := w.ListenWith(ucp.ListenOptions{
		Addr: netip.AddrPortFrom(at, 0).String(),
		Authorize: func(_ context.Context, _ ucp.Peer, payload []byte) error {
			if subtle.ConstantTimeCompare(payload, []byte(secret)) != 1 {
				return errors.New("this port is for another client")
			}
			return nil
		},
	})
	if err != nil {
		return nil, way{}, err
	}
	return l, way{Port: l.Addr().(*net.TCPAddr).AddrPort().Port(), Secret: secret}, nil
}

func ipOf(tcp net.Addr) netip.Addr { return tcp.(*net.TCPAddr).AddrPort().Addr().Unmap() }
