package perftest

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/fuzztest"
	"github.com/weft/weft/internal/perf"
	"github.com/weft/weft/internal/perf/stopwatch"
)

func TestDefaultsAreThoseOfUCX(t *testing.T) {
	const windowed = "put_bw get_bw tag_bw tag_sync_bw ucp_put_bw ucp_am_bw " + "ucp_add" // the last is weft's choice
	for _, test := range Tests {
		j, window := jobOf(t, "-x tcp -t "+test.Name), 1
		if slices.Contains(strings.Fields(windowed), test.Name) {
			window = 32
		}
		assert.Equal(t, []any{[]int{8}, 1_000_000, 10_000, 1, window, time.Duration(0)},
			[]any{j.Sizes, j.Iterations, j.WarmUp, j.Threads, j.Manner.Window, j.Time}, test.Name)
	}
}

func TestWhatEndsAMeasurement(t *testing.T) {
	type bounds struct {
		iterations int
		time       time.Duration
	}
	for line, want := range map[string]bounds{
		"":                            {0, 6 * time.Second},
		"-n 5":                        {5, 0},
		"-t tag_bw --sizes 8,16":      {0, 6 * time.Second},
		"-t tag_bw --sizes 8,16 -n 0": {0, 6 * time.Second},
		"-t tag_bw -n 0":              {0, 0},
		"-t tag_bw --time 1s":         {0, time.Second},
		"-t tag_bw --time 1s -n 5":    {5, time.Second},
		"--time 2000000h":             {0, stopwatch.Forever},
	} {
		j := jobOf(t, line)
		assert.Equal(t, want, bounds{j.Iterations, j.Time}, line)
	}
}

func TestSizes(t *testing.T) {
	for line, want := range map[string][2][]int{
		"-s 4k":                {{4096}},
		"-s 16,48,8192":        {{8256}, {16, 48, 8192}},
		"-s 1024:3":            {{3072}, {1024, 1024, 1024}},
		"--sizes 0..4,100..1k": {{0, 1, 2, 4, 100, 200, 400, 800, 1024}},
		"--sizes 64,8..8":      {{64, 8}},
	} {
		j := jobOf(t, "-t tag_lat "+line)
		assert.Equal(t, want, [2][]int{j.Sizes, j.Manner.Pieces}, line)
	}
}

func TestSpellingsOfTransports(t *testing.T) {
	for want, names := range map[string]string{"shm": "shm posix sysv sm mm", "rc": "rc rc_verbs rc_mlx5 rc_v rc_x ib", "tcp": "tcp"} {
		for name := range strings.FieldsSeq(names) {
			assert.Equal(t, want, jobOf(t, "-t am_lat -x "+name).Transport)
		}
	}
}

var refusals = map[string]string{
	"-s 8 --sizes 8": "give only one",
	"-s 2g":          `-s "2g": want sizes`,
	"-s inf":         `-s "inf"`,
	"-s 1g,1":        "at most 1 GiB",
	"-s 8,0":         "a piece is empty",
	"-s 8:1m":        "use --sizes",
	"--sizes 64..8":  "must go upwards",
	"--sizes 8,,16":  "--sizes",
	"--sizes " + strings.Repeat("1..1g,", 9) + "8": "at most 256 sizes",
	"-n -1":                        "want a whole number",
	"-O 4097":                      "from 0 to 4096",
	"-T 0":                         "from 1 to 64",
	"-T 4:2":                       `-T "4:2"`,
	"-E doze":                      "want poll or sleep",
	"-D short,short":               `-D "short,short"`,
	"-D iov,":                      `-D "iov,"`,
	"-x ud_verbs":                  "want one of shm, rc, tcp",
	"-x self":                      "want one of shm, rc, tcp",
	"-x shm,tcp":                   "want one of shm, rc, tcp",
	"-x ^tcp":                      "want one of shm, rc, tcp",
	"-x tcp -d memory":             "not of tcp",
	"-x posix -d eth0":             "the only device of shm",
	"-d \x1b[2J":                   "want a device",
	"-t tag_bw -s 1g -T 2":         "needs 6144 MiB",
	"-t tag_bw -s 256m --verify":   "needs 8704 MiB",
	"-t tag_lat -D zcopy":          "-D zcopy is not for tag_lat",
	"-t tag_sync_bw -D iov":        "-D iov",
	"-t ucp_am_bw -D iov":          "-D iov",
	"-t stream_bw -D iov":          "-D iov",
	"-t ucp_get -D iov,iov":        "only tagged messages",
	"-t ucp_fadd -D iov":           "an atomic has no layout",
	"-t ucp_fadd -s 16":            "-s: ucp_fadd: an atomic has 4 or 8 bytes",
	"-t ucp_get --sizes 0,8":       "--sizes: ucp_get: message size 0",
	"-t stream_lat -s 0":           "message size 0",
	"-t stream_bw -O 2":            "-O 2",
	"-t stream_lat -E poll":        "-E poll",
	"-t ucp_cswap -E poll":         "-E poll",
	"-t ucp_am_lat -E poll":        "-E poll",
	"-t ucp_put_lat -E sleep":      "-E sleep",
	"-t add_lat -x tcp -E sleep":   "-E sleep",
	"-t am_lat -x tcp -T 2":        "-T",
	"-t am_lat -x tcp -s 7":        "a header of 8 bytes",
	"-t am_lat -x tcp -D contig":   "-D contig is not for am_lat",
	"-t put_bw -x tcp -D shortiov": "only for active messages",
	"-t fadd -x tcp -D bcopy":      "an atomic has no layout",
}

func TestWhatCannotBeHonouredIsRefused(t *testing.T) {
	for line, want := range refusals {
		_, err := optionsOf(t, line).Job()
		require.ErrorContains(t, err, want, line)
	}
}

func TestServersOwnFlags(t *testing.T) {
	for _, c := range []struct{ server, client, does, refusal string }{
		{server: "", client: "-t tag_bw", does: "-t tag_bw"},
		{server: "-s 8 -O 32 -n 1000000", client: "-t tag_bw", does: "-t tag_bw"},
		{server: "-t am_lat -x sysv -d memory", client: "-t am_lat -x posix", does: "-t am_lat -x shm"},
		{server: "-d eth1", client: "-t am_lat -x tcp -d eth0", does: "-t am_lat -x tcp -d eth1"},
		{server: "-x tcp", client: "-t tag_bw", does: "-t tag_bw -x tcp"},
		{server: "-x tcp", client: "-t tag_bw -x shm", refusal: "was given -x tcp"},
		{server: "-t tag_lat", client: "-t tag_bw", refusal: "was given -t tag_lat"},
		{server: "--verify", client: "-t tag_bw", refusal: "was given --verify"},
		{server: "-D zcopy", client: "-t tag_bw", refusal: "do not suit"},
	} {
		j, err := optionsOf(t, c.server).accept(optionsOf(t, c.client))
		if c.refusal != "" {
			require.ErrorContains(t, err, c.refusal, c)
		} else {
			require.NoError(t, err, c)
			assert.True(t, jobOf(t, c.does).equals(j), "%v: %+v", c, j)
		}
	}
}

func TestClientDoesNotOverruleTheServersDevices(t *testing.T) {
	hello := message{Protocol: protocol, Job: &Options{Device: "eth0"}}
	for setting, want := range map[string]string{"": "eth0", "eth1": ""} {
		t.Setenv("WEFT_DEVICES", setting)
		j, err := Server{}.jobOf(hello)
		require.NoError(t, err)
		assert.Equal(t, want, j.Devices)
	}
}

func TestBudgetAbsorbsOverruns(t *testing.T) {
	var start time.Time
	b := budget{end: start.Add(12 * time.Second), shares: 3}
	assert.Equal(t, 3*time.Second, b.take(start))
	assert.Equal(t, 750*time.Millisecond, b.take(start.Add(10*time.Second)))
	assert.Zero(t, b.take(start.Add(time.Minute)))
}

// Whatever a client sends as its job is refused in printable words, or is within the bounds.
func FuzzJob(f *testing.F) {
	for line := range refusals {
		b, err := json.Marshal(optionsOf(f, line))
		require.NoError(f, err)
		f.Add(b)
	}
	f.Add([]byte(`{"test":"tag_bw","size":"1m:4","layout":"iov,iov","threads":"4","verify":true}`))
	f.Fuzz(func(t *testing.T, b []byte) {
		var o Options
		if json.Unmarshal(b, &o) != nil {
			return
		}
		j, err := Options{}.accept(o)
		if err != nil {
			fuzztest.Printable(t, err)
			return
		}
		fuzztest.Printable(t, describe(j))
		require.LessOrEqual(t, j.Threads, maxThreads)
		require.LessOrEqual(t, j.Manner.Window, maxOutstanding)
		for _, test := range j.Tests {
			for _, size := range j.Sizes {
				require.NoError(t, j.admit(test.order(size)))
				require.LessOrEqual(t, size, perf.MaxSize)
				require.LessOrEqual(t, j.Threads*j.Manner.RegionSize(test.order(size)), maxMemory)
			}
		}
	})
}
