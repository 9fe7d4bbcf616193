package ucp_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/weft/weft/am"
	"github.com/weft/weft/atomics"
	"github.com/weft/weft/ucp"
)

// Two workers, which stand for two processes, meet at a host:port and exchange a tagged message.
func Example() {
	ctx := context.Background()
	server, err := ucp.NewWorker(ucp.Config{})
	check(err)
	defer server.Close()
	client, err := ucp.NewWorker(ucp.Config{})
	check(err)
	defer client.Close()

	listener, err := server.Listen("127.0.0.1:0")
	check(err)
	toServer, err := client.Dial(ctx, listener.Addr().String())
	check(err)
	toClient, err := listener.Accept(ctx)
	check(err)

	// A large send waits for its receive, so a goroutine that does both starts that first.
	buf := make([]byte, 64)
	recv := toClient.StartRecv(ucp.Match{Tag: 7}, buf)
	err = toServer.Send(ctx, 7, []byte("hello"))
	check(err)
	info, err := recv.Wait(ctx)
	check(err)
	fmt.Printf("%s, with tag %d\n", buf[:info.N], info.Tag)

	check(client.Shutdown(ctx)) // before a process exits
	// Output: hello, with tag 7
}

// Probe tells a message's size before it needs a buffer.
func ExampleEndpoint_Probe() {
	ctx := context.Background()
	toServer, toClient, closeBoth := connect(ctx, ucp.Config{})
	defer closeBoth()
	send := toServer.StartSend(7, make([]byte, 100_000))

	message, err := toClient.Probe(ctx, ucp.Any())
	check(err)
	info, err := message.Recv(ctx, make([]byte, message.Info().Size))
	check(err)
	fmt.Println(info.N, "bytes")

	_, err = send.Wait(ctx)
	check(err)
	// Output: 100000 bytes
}

// A receive ends with its context, or with its peer.
func ExampleEndpoint_Recv_errors() {
	ctx := context.Background()
	toServer, toClient, closeBoth := connect(ctx, ucp.Config{})
	defer closeBoth()

	receive := func(patience time.Duration) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		switch _, err := toClient.Recv(ctx, ucp.Any(), make([]byte, 64)); {
		case errors.Is(err, context.DeadlineExceeded):
			fmt.Println("nothing yet, and the endpoint is still usable")
		case errors.Is(err, io.EOF):
			fmt.Println("the peer has closed, and nothing is missing")
		case errors.Is(err, ucp.ErrPeerLost):
			fmt.Println("the peer is lost: close the endpoint, and dial again")
		}
	}
	receive(time.Millisecond)
	check(toServer.Shutdown(ctx))
	receive(time.Minute)
	// Output:
	// nothing yet, and the endpoint is still usable
	// the peer has closed, and nothing is missing
}

// An active message runs a handler at the peer, which needs no receive. This one replies.
func ExampleWorker_Handle() {
	ctx := context.Background()
	toServer, toClient, closeBoth := connect(ctx, ucp.Config{})
	defer closeBoth()
	server := toClient.Worker()

	const greet am.ID = 1
	server.Handle(greet, func(m *ucp.ActiveMessage) {
		m.From.StartSend(7, fmt.Appendf(nil, "%s, %s", m.Header, m.Data))
	})

	err := toServer.SendAM(ctx, greet, []byte("hello"), []byte("world"))
	check(err)
	reply := make([]byte, 64)
	info, err := toServer.Recv(ctx, ucp.Match{Tag: 7}, reply)
	check(err)
	fmt.Printf("%s\n", reply[:info.N])
	// Output: hello, world
}

// The owner opens a region, and its peer writes, reads and counts there.
func ExampleRemote() {
	ctx := context.Background()
	toOwner, toPeer, closeBoth := connect(ctx, ucp.Config{})
	defer closeBoth()
	owner := toPeer.Worker()

	region, err := owner.Alloc(1<<20, ucp.RemoteRead|ucp.RemoteWrite|ucp.RemoteAtomic)
	check(err)
	defer region.Close()
	key := region.Key() // the peer gets it by any means, such as a message

	remote, err := toOwner.Attach(ctx, key)
	check(err)
	defer remote.Close()
	err = remote.Put(ctx, []byte("hello"), 64)
	check(err)
	buf := make([]byte, 5)
	err = remote.Get(ctx, buf, 64)
	check(err)
	fmt.Printf("%s\n", buf)

	for range 2 {
		old, err := remote.Atomic64(ctx, atomics.Add, 0, 1)
		check(err)
		fmt.Println("the counter was", old)
	}
	// Output:
	// hello
	// the counter was 0
	// the counter was 1
}

// A notice tells the owner that a put has landed.
func ExampleRemote_PutNotify() {
	ctx := context.Background()
	toOwner, toPeer, closeBoth := connect(ctx, ucp.Config{})
	defer closeBoth()
	owner := toPeer.Worker()

	memory := make([]byte, 5)
	region, err := owner.Register(memory, ucp.RemoteWrite)
	check(err)
	defer region.Close()

	remote, err := toOwner.Attach(ctx, region.Key())
	check(err)
	check(remote.PutNotify(ctx, []byte("hello"), 0, 42))

	notices := make([]ucp.Notice, 16)
	n, err := owner.WaitNotices(ctx, notices)
	check(err)
	for _, notice := range notices[:n] {
		fmt.Printf("notice %d: %s\n", notice.ID, memory)
	}
	// Output: notice 42: hello
}

// One goroutine follows many operations, each under an id of its own.
func ExampleQueue() {
	ctx := context.Background()
	toServer, toClient, closeBoth := connect(ctx, ucp.Config{})
	defer closeBoth()
	server := toClient.Worker()

	q := server.NewQueue()
	var buffers [2][64]byte
	q.Add(toClient.StartRecv(ucp.Match{Tag: 10}, buffers[0][:]), 0)
	q.Add(toClient.StartRecv(ucp.Match{Tag: 11}, buffers[1][:]), 1)

	check(toServer.Send(ctx, 11, []byte("first")))
	check(toServer.Send(ctx, 10, []byte("second")))

	completions := make([]ucp.Completion, 16)
	for left := len(buffers); left > 0; {
		n, err := q.Wait(ctx, completions)
		check(err)
		for _, c := range completions[:n] {
			check(c.Err)
			fmt.Printf("buffer %d: %s\n", c.ID, buffers[c.ID][:c.Info.N])
		}
		left -= n
	}
	// Unordered output:
	// buffer 1: first
	// buffer 0: second
}

// A listener decides on each peer by what that sends with its dial.
func ExampleWorker_ListenWith() {
	ctx := context.Background()
	w, err := ucp.NewWorker(ucp.Config{})
	check(err)
	defer w.Close()

	// With no Addr it opens no port, and only holders of its ticket get this far.
	listener, err := w.ListenWith(ucp.ListenOptions{
		Authorize: func(_ context.Context, _ ucp.Peer, payload []byte) error {
			if string(payload) != "v2" {
				return errors.New("this server speaks v2")
			}
			return nil
		},
	})
	check(err)

	for _, version := range []string{"v1", "v2"} {
		_, err := w.DialWith(ctx, listener.Ticket(), ucp.DialOptions{Payload: []byte(version)})
		if errors.Is(err, ucp.ErrRejected) {
			fmt.Println(version, "is rejected")
			continue
		}
		check(err)
		fmt.Println(version, "is admitted")
	}
	// Output:
	// v1 is rejected
	// v2 is admitted
}

// With mutual TLS, each side knows who the other is, on every transport.
func ExampleConfig_tls() {
	own, roots := selfSigned("node.example")
	config := ucp.Config{
		ServerTLS: &tls.Config{Certificates: own, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert},
		ClientTLS: &tls.Config{Certificates: own, RootCAs: roots, ServerName: "node.example"},
	}

	_, toClient, closeBoth := connect(context.Background(), config)
	defer closeBoth()
	fmt.Println("the client is", toClient.Peer().TLS.PeerCertificates[0].Subject.CommonName)
	// Output: the client is node.example
}

// connect makes two workers, as the package's example does, and returns the two ends of a connection.
func connect(ctx context.Context, config ucp.Config) (toServer, toClient *ucp.Endpoint, closeBoth func()) {
	server, err := ucp.NewWorker(config)
	check(err)
	client, err := ucp.NewWorker(config)
	check(err)
	listener, err := server.Listen("127.0.0.1:0")
	check(err)
	toServer, err = client.Dial(ctx, listener.Addr().String())
	check(err)
	toClient, err = listener.Accept(ctx)
	check(err)
	return toServer, toClient, func() { client.Close(); server.Close() }
}

// selfSigned stands for tls.LoadX509KeyPair, and a pool with the certificate of an authority.
func selfSigned(name string) ([]tls.Certificate, *x509.CertPool) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	check(err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(err)
	leaf, err := x509.ParseCertificate(der)
	check(err)
	roots := x509.NewCertPool()
	roots.AddCert(leaf)
	return []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}, roots
}

// check stands for the error handling of a real program.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
