package setting

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.ClearSettings()
	m.Run()
}

func TestEverySettingIsDescribedAndHasAGoodDefault(t *testing.T) {
	seen := map[string]bool{}
	for _, s := range All() {
		name := s.Name + "/" + s.Field
		assert.False(t, seen[name], name)
		seen[name] = true
		assert.NotEmpty(t, s.Default, name)
		assert.NotEmpty(t, s.Meaning, name)
		assert.NoError(t, s.Check(), name)
	}
}

func TestValuesAreChecked(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	for s, c := range map[*Setting]struct{ good, bad []string }{
		&Transports.Setting:     {[]string{"^SM, ib"}, []string{"pigeon", "tcp,"}},
		&Rendezvous.Setting:     {[]string{" Auto", "0", "1m"}, []string{"lots"}},
		&ShmDir.Setting:         {[]string{"."}, []string{file, file + "2"}},
		&TCPConnections.Setting: {[]string{"1", " 8 ", "auto"}, []string{"0", "9"}},
		&RCMTU.Setting:          {[]string{"256", "4096"}, []string{"128", "1500", "8192"}},
		&GroupRank.Setting:      {[]string{"0"}, []string{"-1", "one"}},
		&GroupRoot.Setting:      {[]string{"node0:7200"}, []string{"node0", ":7200", "node0:0"}},
		&GroupMembers.Setting:   {[]string{"a:1, b:2"}, []string{"a:1,b"}},
		&GroupListen.Setting:    {[]string{":0"}, []string{"7200"}},
	} {
		for _, text := range c.good {
			t.Setenv(s.Name, text)
			require.NoError(t, s.Check())
		}
		for _, text := range c.bad {
			t.Setenv(s.Name, text)
			malformed, ok := errors.AsType[*Error](s.Check())
			require.True(t, ok, "%s=%s", s.Name, text)
			require.Equal(t, Origin{s.Name, text}, malformed.Origin)
		}
	}
}

func TestUnknownVariables(t *testing.T) {
	for _, name := range []string{"WEFT_DEVICES", "WEFT_DEVICE", "WEFTY", "WEFT_"} {
		t.Setenv(name, "lo")
	}
	assert.Equal(t, []string{"WEFT_", "WEFT_DEVICE"}, Unknown())

	for name, want := range map[string]string{
		"WEFT_DEVICE": "WEFT_DEVICES", "weft_transport": "WEFT_TRANSPORTS", "WEFT_TLS": "WEFT_TRANSPORTS",
		"WEFT_LOG": "WEFT_LOG_LEVEL", "WEFT_RNDV_THRESHOLD": "WEFT_RNDV_THRESH", "WEFT_GROUP_JBO": "WEFT_GROUP_JOB",
		"WEFT_IB_GID_INDEX": "WEFT_RC_GID_INDEX", "WEFT_RANK": "WEFT_GROUP_RANK", "WEFT_MTU": "WEFT_RC_MTU",
	} {
		assert.Equal(t, want, Nearest(name), name)
	}
}
