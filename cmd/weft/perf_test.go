package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/testenv"
)

// The names are ucx_perftest's, and the JSON fields are promised. Both are spelt out
// here, so that a change to the command's own fails.
const (
	perfUCPTests = "tag_lat tag_bw tag_sync_lat tag_sync_bw ucp_put_lat ucp_put_bw ucp_get ucp_add ucp_fadd ucp_swap ucp_cswap " +
		"stream_bw stream_lat ucp_am_lat ucp_am_bw"
	perfUCTTests   = "am_lat put_lat add_lat get fadd swap cswap am_bw put_bw get_bw add_mr"
	perfCSVHeading = "iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr"
)

type perfEntry struct {
	Test, Layer, Layout, Wait, Protocol    string
	Size, Threads, Outstanding, Iterations int
	Verified                               bool
	Transports                             []string
	Seconds                                float64
	Latency                                struct {
		Mean, P50, P90, P99, Max float64
		P999                     float64 `json:"p99_9"`
	} `json:"latency_ns"`
	Rate      float64 `json:"messages_per_second"`
	Bandwidth float64 `json:"bytes_per_second"`
}

// perfText runs a command line that must succeed in silence.
func perfText(t *testing.T, line string) string {
	t.Helper()
	stdout, stderr, status := weft(t, strings.Fields("perf "+line)...)
	require.Zero(t, status, "%s: %s", line, stderr)
	require.Empty(t, stderr, line)
	return stdout
}

func perfDecode(t *testing.T, text string) []perfEntry {
	t.Helper()
	var document struct {
		Results     []perfEntry
		Unavailable []struct{ Transport, Reason string }
	}
	d := json.NewDecoder(strings.NewReader(text))
	d.DisallowUnknownFields()
	require.NoError(t, d.Decode(&document))
	require.NotNil(t, document.Unavailable)
	require.NotEmpty(t, document.Results)
	return document.Results
}

func perfJSON(t *testing.T, line string) []perfEntry {
	t.Helper()
	return perfDecode(t, perfText(t, line+" --json"))
}

func perfLocalTransports() []string {
	if runtime.GOOS == "linux" {
		return []string{"shm", "tcp"}
	}
	return []string{"tcp"}
}

func TestPerfMeasuresEverySizeOnEachTransport(t *testing.T) {
	stdout := perfText(t, "--time 500ms")
	if runtime.GOOS != "linux" {
		assert.Contains(t, stdout, "shm is not available")
	}
	for _, transport := range perfLocalTransports() {
		for _, size := range []string{"8 B", "4 KiB", "64 KiB", "1 MiB", "16 MiB"} {
			assert.Regexp(t, `(?m)^`+transport+` +`+size+`( +[\d.]+ [nµm]?s){2} +[\d.]+ [kM]?/s +[\d.]+ MB/s +(eager|rendezvous)-`, stdout)
		}
	}
	assert.NotContains(t, stdout, "\x1b", "colour is for a terminal")
	assert.NotContains(t, stdout, "┤", "so is the curve")
}

func TestPerfOnOneTransportWithNoTimeToSpare(t *testing.T) {
	stdout := perfText(t, "--transport tcp --time 1ns")
	assert.Equal(t, 11, strings.Count(stdout, "\ntcp "))
	assert.NotContains(t, stdout, "shm")
}

func TestPerfNamesABadSetting(t *testing.T) {
	t.Setenv("WEFT_RNDV_THRESH", "plenty")
	_, stderr, status := weft(t, "perf")
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, stderr, "WEFT_RNDV_THRESH")
}

func TestPerfWarnsOfASettingOfUCX(t *testing.T) {
	t.Setenv("UCX_TLS", "tcp")
	t.Setenv("WEFT_TRANSPORTS", "")
	_, stderr, status := weft(t, "perf", "-t", "tag_lat", "-n", "1", "-w", "0")
	assert.Zero(t, status)
	assert.Contains(t, stderr, "UCX_TLS has no effect on weft; set WEFT_TRANSPORTS")
	perfText(t, "-t tag_lat -n 1 -w 0 -x tcp")
}

func TestPerfRunsEveryTestOfUCX(t *testing.T) {
	for _, transport := range perfLocalTransports() {
		for layer, tests := range map[string]string{"ucp": perfUCPTests, "uct": perfUCTTests} {
			for test := range strings.FieldsSeq(tests) {
				t.Run(transport+"/"+test, func(t *testing.T) {
					t.Parallel()
					e := perfJSON(t, "-n 40 -w 3 -t "+test+" -x "+transport)[0]
					assert.Equal(t, []any{test, layer, 8, 40, []string{transport}}, []any{e.Test, e.Layer, e.Size, e.Iterations, e.Transports})
					assert.NotEmpty(t, e.Protocol)
					assert.IsNonDecreasing(t, []float64{0, e.Latency.P50, e.Latency.P90, e.Latency.P99, e.Latency.P999, e.Latency.Max})

					messages := 40.0
					if strings.HasSuffix(test, "_lat") {
						messages *= 2
					}
					assert.InEpsilon(t, messages/e.Seconds, e.Rate, 0.01)
					assert.InEpsilon(t, 1e9/e.Rate, e.Latency.Mean, 0.01)
					assert.InEpsilon(t, 8*e.Rate, e.Bandwidth, 0.01)
				})
			}
		}
	}
}

func TestPerfHonoursItsFlags(t *testing.T) {
	e := perfJSON(t, "-t tag_bw -s 16,48,1k -D iov,iov -n 30 -w 0 -O 5 -T 3 -E poll -x tcp --verify -d "+testenv.Loopback())[0]
	assert.Equal(t, []any{1088, "iov", 30, 5, 3, "poll", true}, []any{e.Size, e.Layout, e.Iterations, e.Outstanding, e.Threads, e.Wait, e.Verified})

	e = perfJSON(t, "-t am_bw -s 1024:4 -D zcopy -n 30 -E sleep -x tcp")[0]
	assert.Equal(t, []any{4096, "zcopy", "sleep"}, []any{e.Size, e.Protocol, e.Wait})

	e = perfJSON(t, "-t tag_lat -x tcp --time 30ms")[0]
	assert.GreaterOrEqual(t, e.Seconds, 0.01)
	assert.Less(t, e.Iterations, 1_000_000)
}

func TestPerfSweepSaysWhatCarriedEachSize(t *testing.T) {
	t.Setenv("WEFT_RNDV_THRESH", "1k")
	var sizes []int
	for _, e := range perfJSON(t, "-t tag_lat -x tcp -n 3 -w 0 --sizes 0,300..2k") {
		sizes = append(sizes, e.Size)
		assert.Equal(t, e.Size >= 1024, strings.HasPrefix(e.Protocol, "rendezvous"), "%d: %s", e.Size, e.Protocol)
	}
	assert.Equal(t, []int{0, 300, 600, 1200, 2048}, sizes)
}

func TestPerfPrintsWhatScriptsOfUCXRead(t *testing.T) {
	const job, micros, megabytes, rate = "-t tag_lat -x tcp -n 20 -w 0 ", `\d+\.\d{3}`, `\d+\.\d\d`, `\d+`
	all := []string{"20", micros, micros, micros, megabytes, megabytes, rate, rate}
	assert.Regexp(t, "^"+perfCSVHeading+"\n"+strings.Join(all, ",")+"\n$", perfText(t, job+"-f -v"))
	assert.Regexp(t, "^"+perfCSVHeading+"\n20,"+micros+","+megabytes+","+rate+"\n$", perfText(t, job+"-fv -T 2"))
	assert.Regexp(t, "\n +"+strings.Join(all, " +")+"\n$", perfText(t, job+"-f"))

	text := perfText(t, job)
	assert.Regexp(t, "\nFinal: +"+strings.Join(all, " +")+"\n", text)
	assert.Regexp(t, `eager-short over tcp.*\np50 .* p90 .* p99 .* p99\.9 .* max `, text)

	assert.Regexp(t, "^test,transport,protocol,size,"+perfCSVHeading+"\ntag_lat,tcp,eager-short,8,20,.*\ntag_lat,tcp,eager-short,16,20,.*\n$",
		perfText(t, job+"-v --sizes 8,16"))
}

func TestPerfReportsEachSecondUnlessFinal(t *testing.T) {
	for flag, reports := range map[string]bool{"": true, "-f": false} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			assert.Equal(t, reports, strings.Contains(perfText(t, "-t tag_lat -x tcp -w 0 --time 2s "+flag), "\n[thread 0] "))
		})
	}
}

func TestPerfDrawsTheCurveOnRequest(t *testing.T) {
	assert.Regexp(t, `(?s)tag_bw: bandwidth by size +● tcp.*MB/s ┤.*8 B .* 64 B\n$`, perfText(t, "-t tag_bw -x tcp -n 5 -w 0 --sizes 8..64 --curve"))
	assert.Regexp(t, `(?s)get: latency by percentile.*┤.*p50 .* max\n$`, perfText(t, "-t get -x tcp -n 5 -w 0 --curve"))
}

func TestPerfSaysWhatATransportCannotDo(t *testing.T) {
	for line, want := range map[string]string{
		"-t am_bw -x tcp --sizes 8..1m":        "a short am on tcp has at most",
		"-t put_bw -x tcp -D zcopy -s 8:17":    "at most 16 pieces",
		"-t am_lat -x tcp -d no-such-device":   "no device of those named",
		"-t tag_lat -x tcp -d no-such-device0": "no device of those named",
	} {
		stdout, stderr, status := weft(t, strings.Fields("perf "+line)...)
		assert.Equal(t, exitFailure, status, line)
		assert.Equal(t, 1, strings.Count(stderr, want), "%s: %s", line, stderr)
		assert.Empty(t, stdout, line)
	}
}

func TestPerfMisuse(t *testing.T) {
	t.Setenv("WEFT_DEVICES", testenv.Loopback())
	cases := map[string]string{
		"-t tag_latency":                   "no such test; there are tag_lat,",
		"--test=":                          "--test is empty",
		"-t am_lat":                        "give -x",
		"-t tag_lat -n many":               `-n "many"`,
		"-t tag_lat -c first":              `-c "first"`,
		"-t ucp_cswap -O 4":                "-O 4",
		"--json -v":                        "give only one",
		"--curve -v":                       "--curve",
		"-p 7000 --peer-cpus 0":            "--port has no meaning",
		"--listen 127.0.0.1:0 --json":      "--json has no meaning for a server",
		"--listen 127.0.0.1:0 -t nothing":  "no such test",
		"--listen 127.0.0.1:0 -p 0":        "has a port",
		"127.0.0.1 --server":               "--server has no meaning",
		"127.0.0.1 -p 65536":               "from 1 to 65535",
		"127.0.0.1:0":                      "from 1 to 65535",
		":7000":                            "no host",
		"-fV":                              "-V is not supported: it is ucx_perftest's flag for validation; use --verify",
		"--daemon-local=127.0.0.1 -t get":  "--daemon-local is not supported",
		"--daemon-remote=127.0.0.1 -t get": "--daemon-remote is not supported",
	}
	// With those that it takes, these are all of ucx_perftest's letters.
	for _, letter := range "6AaBbCeFGgHIiKLlMmNoPqRrUVWXYyz" {
		cases["-t tag_lat -"+string(letter)] = "-" + string(letter) + " is not supported: it is ucx_perftest's"
	}
	for line, want := range cases {
		stdout, stderr, status := weft(t, strings.Fields("perf "+line)...)
		assert.Equal(t, exitMisuse, status, line)
		assert.Contains(t, stderr, want, line)
		assert.Empty(t, stdout, line)
	}
}

func TestPerfCompletesAndExplainsItsTests(t *testing.T) {
	offers, _, status := weft(t, "__complete", "perf", "-t", "")
	require.Zero(t, status)
	help := perfText(t, "-h")
	for test := range strings.FieldsSeq(perfUCPTests + " " + perfUCTTests) {
		assert.Regexp(t, `(?m)^`+test+`\t`, offers)
		assert.Regexp(t, `(?m)^  `+test+` `, help)
	}
	assert.Contains(t, help, "Examples:")
	assert.NotContains(t, help, "--peer ")
}

// perfProcess is a server, or a client that is far from done.
type perfProcess struct {
	*exec.Cmd
	stdout *bufio.Reader
	stderr bytes.Buffer
}

// perfStart returns the process, and the first line that it prints.
func perfStart(t *testing.T, command ...string) (*perfProcess, string) {
	t.Helper()
	p := &perfProcess{Cmd: exec.CommandContext(t.Context(), command[0], command[1:]...)}
	p.Stderr = &p.stderr
	stdout, err := p.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, p.Start())
	t.Cleanup(func() { _, _ = p.Process.Kill(), p.Wait() })
	p.stdout = bufio.NewReader(stdout)
	line, err := p.stdout.ReadString('\n')
	if err != nil {
		_, status := p.end()
		require.Failf(t, "it has printed nothing", "status %d: %s", status, &p.stderr)
	}
	return p, strings.TrimSpace(line)
}

// end waits for the process, and returns the rest of its output.
func (p *perfProcess) end() (stdout string, status int) {
	rest, _ := io.ReadAll(p.stdout)
	_ = p.Wait() // the status says it all
	return string(rest), p.ProcessState.ExitCode()
}

func perfStartServer(t *testing.T, flags string) (server *perfProcess, address string) {
	t.Helper()
	t.Setenv("WEFT_DEVICES", testenv.Loopback())
	server, line := perfStart(t, append([]string{binary, "perf", "--listen", "127.0.0.1:0"}, strings.Fields(flags)...)...)
	address, found := strings.CutPrefix(line, "Waiting for connection at ")
	require.True(t, found, line)
	return server, address
}

func TestPerfServerOutlastsAProbeOfItsPort(t *testing.T) {
	server, address := perfStartServer(t, "")
	for _, words := range []string{"", "GET / HTTP/1.0\r\n\r\n"} {
		probe, err := net.Dial("tcp", address)
		require.NoError(t, err)
		_, err = io.WriteString(probe, words)
		require.NoError(t, err)
		require.NoError(t, probe.Close())
	}
	assert.Len(t, perfJSON(t, address+" --sizes 8,64 -n 5"), 4)
	stdout, status := server.end()
	assert.Zero(t, status, server.stderr.String())
	assert.Equal(t, 2, strings.Count(stdout, "Passed over"))
	assert.Contains(t, stdout, "Serving tag_lat and tag_bw at 2 sizes")
}

func TestPerfServerHoldsTheClientToItsOwnFlags(t *testing.T) {
	server, address := perfStartServer(t, "-t tag_bw -s 1k -n 5")
	perfText(t, address+" -t tag_bw -s 1024 -n 5")
	_, status := server.end()
	assert.Zero(t, status, server.stderr.String())

	server, address = perfStartServer(t, "-t tag_bw -s 1k -n 5")
	_, stderr, status := weft(t, "perf", address, "-t", "tag_bw", "-n", "5")
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, stderr, "the server says: the server was given -s 1k")
	_, status = server.end()
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, server.stderr.String(), "was given -s 1k")
}

func TestPerfReportsTheOtherSidesDeath(t *testing.T) {
	// With these on shm, one side never waits and the other never hears of it.
	for _, test := range []string{"tag_lat", "ucp_am_bw", "stream_lat", "ucp_put_lat", "ucp_get", "put_bw", "put_lat", "am_lat -E sleep"} {
		for _, victim := range []string{"server", "client"} {
			t.Run(test+"/"+victim, func(t *testing.T) {
				server, address := perfStartServer(t, "")
				args := strings.Fields(address + " --time 1m -w 0 -x " + perfLocalTransports()[0] + " -t " + test)
				client, _ := perfStart(t, append([]string{binary, "perf"}, args...)...)
				killed, left := server, client
				if victim == "client" {
					killed, left = client, server
				}
				require.NoError(t, killed.Process.Kill())
				stdout, status := left.end()
				assert.Equal(t, exitFailure, status)
				assert.Contains(t, left.stderr.String(), "peer lost: the "+victim+" at 127.0.0.1:")
				assert.NotContains(t, stdout, "Final:")
			})
		}
	}
}
