//go:build linux

package transport_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGuideQuotesTheSource(t *testing.T) {
	unindented := func(path string) string { return strings.ReplaceAll(string(must(os.ReadFile(path))), "\t", "") }
	var source strings.Builder
	for _, path := range must(filepath.Glob("*.go")) {
		source.WriteString(unindented(path))
	}
	quotes := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(unindented("../../docs/writing-a-transport.md"), -1)
	require.NotEmpty(t, quotes)
	for _, quote := range quotes {
		found := strings.Contains(source.String(), "\n"+quote[1])
		assert.True(t, found, "the guide quotes code that is not here:\n%s", quote[1])
	}
}
