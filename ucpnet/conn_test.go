package ucpnet

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/nettest"

	"github.com/weft/weft/internal/testenv"
	"github.com/weft/weft/ucp"
)

func TestNetConn(t *testing.T) {
	eachWay(t, append(fastPaths(), Plain), func(t *testing.T, w *way) {
		nettest.TestConn(t, func() (c1, c2 net.Conn, stop func(), err error) {
			client, server, err := w.connect()
			return client, server, func() { _, _ = client.Close(), server.Close() }, err
		})
	})
}

// With a threshold of one byte, every write takes the way of the large ones.
func TestNetConnAboveThreshold(t *testing.T) {
	eachWay(t, fastPaths(), func(t *testing.T, w *way) {
		nettest.TestConn(t, func() (c1, c2 net.Conn, stop func(), err error) {
			client, server, err := w.connect()
			if err == nil {
				err = errors.Join(client.SetThreshold(1), server.SetThreshold(1))
			}
			return client, server, func() { _, _ = client.Close(), server.Close() }, err
		})
	})
}

func TestAddressesAreThoseOfTCP(t *testing.T) {
	eachWay(t, append(fastPaths(), Plain), func(t *testing.T, w *way) {
		client, server := w.pair(t)
		other, _ := w.pair(t)
		assert.Equal(t, addrPortOf(w.listener.Addr()), addrPortOf(client.RemoteAddr()))
		assert.Equal(t, addrPortOf(w.listener.Addr()), addrPortOf(server.LocalAddr()))
		assert.Equal(t, addrPortOf(client.LocalAddr()), addrPortOf(server.RemoteAddr()))
		assert.True(t, addrPortOf(client.LocalAddr()).Addr().IsLoopback())
		assert.NotEqual(t, addrPortOf(client.LocalAddr()), addrPortOf(other.LocalAddr()))
	})
}

func TestSizesAroundEveryLimit(t *testing.T) {
	eachWay(t, fastPaths(), func(t *testing.T, w *way) {
		client, server := w.pair(t)
		for _, limit := range []int{2, client.carrier.(*stream).chunk, maxOwn, min(client.Threshold(), maxMessage), client.MaxStep()} {
			for size := limit - 1; size <= limit+1; size++ {
				requireCarries(t, client, server, pattern(size))
			}
		}
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

func TestWriteToLeavesReadsTheirDeadlineAndTheRest(t *testing.T) {
	eachWay(t, fastPaths(), func(t *testing.T, w *way) {
		client, server := w.pair(t)
		require.NoError(t, write(client, []byte("takenleft")))
		n, err := server.WriteTo(writerFunc(func([]byte) (int, error) {
			require.NoError(t, server.SetReadDeadline(time.Now().Add(time.Millisecond)))
			require.ErrorIs(t, errOf(server.Read(make([]byte, 1))), os.ErrDeadlineExceeded)
			return len("taken"), server.SetReadDeadline(time.Time{})
		}))
		require.ErrorIs(t, err, io.ErrShortWrite)
		require.EqualValues(t, len("taken"), n)
		require.NoError(t, client.CloseWrite())
		rest, err := io.ReadAll(server)
		require.NoError(t, err)
		require.Equal(t, "left", string(rest))
	})
}

func TestCloseWriteLeavesTheOtherDirection(t *testing.T) {
	eachPair(t, func(t *testing.T, client, server *Conn) {
		require.NoError(t, write(client, []byte("question")))
		require.NoError(t, client.CloseWrite())
		require.ErrorIs(t, write(client, []byte("more")), syscall.EPIPE)
		got, err := io.ReadAll(server)
		require.NoError(t, err)
		require.Equal(t, "question", string(got))
		require.Equal(t, io.EOF, errOf(server.Read(got)))
		requireCarries(t, server, client, pattern(100_000))
	})
}

func TestErrorsAreThoseOfPackageNet(t *testing.T) {
	eachPair(t, func(t *testing.T, client, _ *Conn) {
		b := make([]byte, 1)
		require.NoError(t, client.SetDeadline(time.Unix(1, 0)))
		for _, err := range []error{errOf(client.Read(b)), errOf(client.Next()), write(client, b)} {
			require.ErrorIs(t, err, os.ErrDeadlineExceeded)
			require.True(t, err.(net.Error).Timeout()) //nolint:errorlint // programs assert it like this
		}
		require.NoError(t, errOf(client.Read(nil)))
		require.NoError(t, client.Close())
		for _, err := range []error{errOf(client.Read(b)), write(client, b), client.Close(), client.CloseWrite(), client.SetDeadline(time.Time{})} {
			require.ErrorIs(t, err, net.ErrClosed)
			require.ErrorAs(t, err, new(*net.OpError))
		}
	})
}

func TestWritingToAClosedPeerFails(t *testing.T) {
	eachPair(t, func(t *testing.T, client, server *Conn) {
		require.NoError(t, server.Close())
		require.Equal(t, io.EOF, errOf(client.Read(make([]byte, 1))))
		require.NoError(t, client.SetWriteDeadline(time.Now().Add(long)))
		var err error
		for err == nil {
			err = write(client, []byte{1})
		}
		require.True(t, errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET), err)
		require.ErrorAs(t, err, new(*os.SyscallError))
	})
}

func TestEveryWayToReadAndWrite(t *testing.T) {
	want := pattern(scaled(testenv.Count(9<<20, 3<<20)) + 3)
	writers := map[string]func(*Conn) error{
		"Write":    func(c *Conn) error { return write(c, want) },
		"ReadFrom": func(c *Conn) error { return errOf(c.ReadFrom(iotest.DataErrReader(bytes.NewReader(want)))) },
		"Buffers":  func(c *Conn) error { return errOf((&net.Buffers{want[:1], nil, want[1:]}).WriteTo(c)) },
	}
	readers := map[string]func(*Conn) ([]byte, error){
		"Read": func(c *Conn) ([]byte, error) { return io.ReadAll(c) },
		"ReadFull": func(c *Conn) ([]byte, error) {
			b := make([]byte, len(want)+1)
			n, err := c.ReadFull(b)
			if err == io.ErrUnexpectedEOF {
				err = nil
			}
			return b[:n], err
		},
		"WriteTo": func(c *Conn) ([]byte, error) {
			var all bytes.Buffer
			n, err := c.WriteTo(&all)
			return all.Bytes()[:n], err
		},
		"Next": func(c *Conn) (all []byte, _ error) {
			for {
				b, err := c.Next()
				if all = append(all, b...); err == io.EOF {
					return all, nil
				} else if err != nil || len(b) == 0 {
					return nil, errors.Join(err, io.ErrNoProgress)
				}
			}
		},
	}
	eachWay(t, append(fastPaths(), Plain), func(t *testing.T, w *way) {
		for by, writeAll := range writers {
			for with, readAll := range readers {
				t.Run(by+"-"+with, func(t *testing.T) {
					client, server := w.pair(t)
					written := start(func() error { return errors.Join(writeAll(client), client.CloseWrite()) })
					got, err := readAll(server)
					require.NoError(t, errors.Join(err, written()))
					requireSame(t, want, got)
				})
			}
		}
	})
}

func TestThresholdCanBeReadAndSet(t *testing.T) {
	eachPair(t, func(t *testing.T, client, server *Conn) {
		require.ErrorContains(t, client.SetThreshold(0), "not positive")
		fast := client.Path().Transport != Plain
		require.Equal(t, fast, client.Threshold() > 0)
		require.Equal(t, fast, client.MaxStep() > 0)
		require.NoError(t, client.SetThreshold(5000))
		require.Equal(t, fast, client.Threshold() == 5000)
		requireCarries(t, client, server, pattern(5000))
	})
}

func TestClosingASharedWorkerEndsItsConnections(t *testing.T) {
	w := newWay(t, fastPaths()[0])
	if w.client.Worker == nil {
		w.client.Worker = newWorker(t, ucp.Config{})
	}
	closed, _ := w.pair(t)
	require.NoError(t, closed.Close())
	client, server := w.pair(t) // so that one did not take the worker along
	read := start(func() error { return errOf(client.Read(make([]byte, 1))) })
	require.NoError(t, w.client.Worker.Close())
	require.ErrorIs(t, read(), net.ErrClosed)
	require.ErrorIs(t, errOf(server.Read(make([]byte, 1))), syscall.ECONNRESET)
}

func TestDroppedConnectionIsClosed(t *testing.T) {
	eachWay(t, append(fastPaths(), Plain), func(t *testing.T, w *way) {
		_, server, err := w.connect()
		require.NoError(t, err)
		defer server.Close()
		for end := time.Now().Add(long); err != io.EOF; {
			require.True(t, time.Now().Before(end), err)
			runtime.GC()
			require.NoError(t, server.SetReadDeadline(time.Now().Add(moment)))
			_, err = server.Read(make([]byte, 1))
		}
	})
}
