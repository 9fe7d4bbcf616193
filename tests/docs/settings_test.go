package docs

import (
	"reflect"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/group"
	"github.com/weft/weft/internal/setting"
	"github.com/weft/weft/ucp"
	"github.com/weft/weft/ucpnet"
)

func TestSettingsPageIsWhole(t *testing.T) {
	p, err := readPage(repository, "docs/settings.md")
	require.NoError(t, err)

	var variables []string
	for _, s := range setting.All() {
		if s.Name != "" {
			variables = append(variables, s.Name)
		}
	}
	assert.ElementsMatch(t, variables, regexp.MustCompile(`WEFT_\w+`).FindAllString(p.prose, -1), "each variable stands once")

	for _, config := range []any{ucp.Config{}, group.Config{}, ucpnet.Dialer{}, ucpnet.ListenConfig{}} {
		for field := range reflect.TypeOf(config).Fields() {
			beginsRow := regexp.MustCompile("(?m)^\\|[^|]*`" + field.Name + "`").MatchString(p.prose)
			assert.True(t, beginsRow || !field.IsExported(), "%T.%s has no row", config, field.Name)
		}
	}
}
