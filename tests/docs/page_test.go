package docs

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const root = "../.."

var repository = os.DirFS(root)

// page is a Markdown file, taken apart at its fences.
type page struct {
	name   string
	prose  string   // all that is outside fenced blocks
	blocks []string // those in Go
}

func readPage(tree fs.FS, name string) (page, error) {
	text, err := fs.ReadFile(tree, name)
	p := page{name: name}
	var language string
	var fenced bool
	for line := range strings.Lines(strings.ReplaceAll(string(text), "\r\n", "\n")) {
		switch label, fence := strings.CutPrefix(strings.TrimSpace(line), "```"); {
		case fence:
			if fenced, language = !fenced, label; language == "go" {
				p.blocks = append(p.blocks, "")
			}
		case !fenced:
			p.prose += line
		case language == "go":
			p.blocks[len(p.blocks)-1] += line
		}
	}
	return p, err
}

// readPages returns those at the top of tree and in docs.
func readPages(t *testing.T, tree fs.FS) (pages []page) {
	t.Helper()
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		names, err := fs.Glob(tree, pattern)
		require.NoError(t, err)
		require.NotEmpty(t, names, pattern)
		for _, name := range names {
			p, err := readPage(tree, name)
			require.NoError(t, err)
			pages = append(pages, p)
		}
	}
	return pages
}
