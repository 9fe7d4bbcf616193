// Peer is one end of a conversation in every format that weft has. The test builds it from two
// commits, so it may use only the API of the first release.
//
//	peer listen ROOT   prints a ticket, and serves one dialer
//	peer dial ROOT     reads that ticket
//
// ROOT is a free host:port for a group. WEFT_TRANSPORTS names the one transport to use.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"os"
	"time"

	"github.com/weft/weft/atomics"
	"github.com/weft/weft/group"
	"github.com/weft/weft/rdmo"
	"github.com/weft/weft/ucp"
	"github.com/weft/weft/ucpnet"
)

// sizes take every protocol.
var sizes = []int{0, 8, 3000, 40_000, 300_000, 5 << 20}

const everyRight = ucp.RemoteRead | ucp.RemoteWrite | ucp.RemoteAtomic

// side does to its peer all that its peer does to it.
type side struct {
	ctx  context.Context
	w    *ucp.Worker
	e    *ucp.Endpoint
	rank int // 0 listens
}

func main() {
	log.SetFlags(log.Lshortfile)
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	s := &side{ctx: ctx, w: must(ucp.NewWorker(ucp.Config{}))}
	if os.Args[1] == "listen" {
		l := must(s.w.Listen("127.0.0.1:0"))
		fmt.Println(l.Ticket())
		s.e = must(l.Accept(ctx))
	} else {
		var ticket string
		must(fmt.Scanln(&ticket))
		s.e, s.rank = must(s.w.Dial(ctx, ticket)), 1
	}
	s.carriedBy(s.e.Plan().Routes[0].Transports[0])
	s.tagged()
	s.active()
	s.remote(must(s.w.Alloc(6<<20, everyRight)))
	s.remote(must(s.w.Register(make([]byte, 6<<20), everyRight)))
	s.sockets()
	s.appends()
	s.multicast(os.Args[2])
	if s.rank == 1 {
		check(s.e.Shutdown(ctx))
	} else if _, err := s.e.Recv(ctx, ucp.Any(), nil); err != io.EOF {
		log.Fatalf("got %v in place of the peer's close", err)
	}
	check(s.w.Shutdown(ctx))
	fmt.Println("done")
}

func check(err error) {
	if err != nil {
		_ = log.Output(2, err.Error())
		os.Exit(1)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		_ = log.Output(2, err.Error())
		os.Exit(1)
	}
	return v
}

func content(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8)}).Read(b)
	return b
}

func intact(b []byte, size int) error {
	if !bytes.Equal(b, content(size)) {
		return fmt.Errorf("%d bytes differ from the %d that were sent", len(b), size)
	}
	return nil
}

func (s *side) carriedBy(transport string) {
	if want := os.Getenv("WEFT_TRANSPORTS"); transport != want {
		log.Fatalf("%s carries the data, not %s", transport, want)
	}
}

// swap returns the peer's b for ours.
func (s *side) swap(b []byte) []byte {
	sent := s.e.StartSend(1, b)
	m := must(s.e.Probe(s.ctx, ucp.Match{Tag: 1}))
	got := make([]byte, m.Info().Size)
	must(m.Recv(s.ctx, got))
	must(sent.Wait(s.ctx))
	return got
}

func (s *side) tagged() {
	for _, size := range sizes {
		check(intact(s.swap(content(size)), size))
	}
	for range 5000 { // enough to need credit back
		check(intact(s.swap(content(3000)), 3000))
	}
	check(s.e.Flush(s.ctx))
}

func (s *side) active() {
	verdicts := make(chan error, len(sizes))
	next := 0
	s.w.Handle(7, func(m *ucp.ActiveMessage) {
		verdicts <- errors.Join(intact(m.Header, 24), intact(m.Data, sizes[next]))
		next++
	})
	s.swap(nil)
	for _, size := range sizes {
		check(s.e.SendAM(s.ctx, 7, content(24), content(size)))
	}
	for range sizes {
		select {
		case err := <-verdicts:
			check(err)
		case <-s.ctx.Done():
			check(s.ctx.Err())
		}
	}
}

func (s *side) remote(ours *ucp.Region) {
	theirs := must(s.e.Attach(s.ctx, s.swap(ours.Key())))
	for _, size := range sizes {
		check(theirs.PutNotify(s.ctx, content(size), 8, uint64(size)))
		var notice [1]ucp.Notice
		must(s.w.WaitNotices(s.ctx, notice[:]))
		check(intact(ours.Bytes()[8:][:notice[0].ID], size))
		got := make([]byte, size)
		check(theirs.Get(s.ctx, got, 8))
		check(intact(got, size))
		s.swap(nil)
	}
	must(theirs.Atomic64(s.ctx, atomics.Add, 0, 42))
	if old := must(theirs.CompareAndSwap64(s.ctx, 0, 42, 1)); old != 42 {
		log.Fatalf("the word held %d after an addition of 42", old)
	}
	s.swap(nil)
	check(ours.Close())
	s.swap(nil)
	if err := theirs.Put(s.ctx, content(8), 8); !errors.Is(err, ucp.ErrAccess) {
		log.Fatalf("a put to a closed region gave %v", err)
	}
}

// sockets uses package ucpnet's own discovery where that applies: on one host, it leads to shm.
func (s *side) sockets() {
	var c net.Conn
	switch {
	case os.Getenv("WEFT_TRANSPORTS") == "tcp" && s.rank == 0:
		c = must(ucpnet.AcceptPeer(s.ctx, s.e, 2))
	case os.Getenv("WEFT_TRANSPORTS") == "tcp":
		c = must(ucpnet.DialPeer(s.ctx, s.e, 2))
	case s.rank == 0:
		l := must(ucpnet.Listen("tcp", "127.0.0.1:0"))
		s.swap([]byte(l.Addr().String()))
		c = must(l.Accept())
	default:
		c = must(ucpnet.Dial("tcp", string(s.swap(nil))))
	}
	s.carriedBy(c.(*ucpnet.Conn).Path().Transport)
	go func() {
		must(c.Write(content(8)))
		must(c.Write(content(5 << 20)))
		check(c.(*ucpnet.Conn).CloseWrite())
	}()
	got := must(io.ReadAll(c))
	check(errors.Join(intact(got[:8], 8), intact(got[8:], 5<<20)))
	s.swap(nil)
}

func (s *side) appends() {
	target, region := must(rdmo.Listen(s.w, "127.0.0.1:0")), must(s.w.Alloc(6<<20, everyRight))
	id := must(target.Register(s.ctx, region))
	q := must(rdmo.Dial(s.ctx, s.w, string(s.swap([]byte(must(target.Admit(s.ctx)))))))
	var theirs rdmo.RegionID
	must(fmt.Sscan(string(s.swap(fmt.Append(nil, id))), &theirs))
	for _, size := range sizes {
		check(q.PostAppend(s.ctx, rdmo.Log{Region: theirs}, content(size), 0))
	}
	check(q.Flush(s.ctx))
	if _, err := q.Append(s.ctx, rdmo.Log{Region: theirs}, content(1<<20), 0); !errors.Is(err, rdmo.ErrFull) {
		log.Fatalf("an append to a full log gave %v", err)
	}
	s.swap(nil)
	records := region.Bytes()[rdmo.TailSize:]
	for _, size := range sizes {
		check(intact(records[:size], size))
		records = records[size:]
	}
	check(errors.Join(q.Close(), target.Close()))
}

func (s *side) multicast(root string) {
	g := must(group.Join(s.ctx, s.w, group.Config{Rank: s.rank, Size: 2, Root: root, Job: "compat"}))
	check(intact(must(g.Exchange(s.ctx, content(8+s.rank)))[1-s.rank], 9-s.rank))
	for from := range 2 {
		for _, size := range sizes {
			if from == s.rank {
				check(g.Multicast(s.ctx, content(size), group.MulticastOptions{Confirm: true}))
				continue
			}
			m := must(g.Probe(s.ctx, from))
			got := make([]byte, m.Size())
			check(m.Recv(s.ctx, got))
			check(intact(got, size))
		}
	}
	check(g.Barrier(s.ctx))
	check(g.Close())
}
