package docs

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

var (
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)`)
	heading     = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns those that GitHub gives to p's headings.
func (p page) anchors() map[string]bool {
	all := map[string]bool{}
	for _, h := range heading.FindAllStringSubmatch(p.prose, -1) {
		base := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-")
		anchor := base
		for n := 1; all[anchor]; n++ {
			anchor = fmt.Sprintf("%s-%d", base, n)
		}
		all[anchor] = true
	}
	return all
}

// brokenLinks returns the relative links of tree's pages that lead to no file, or to no heading.
func brokenLinks(t *testing.T, tree fs.FS) (broken []string) {
	t.Helper()
	for _, p := range readPages(t, tree) {
		for _, l := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(p.prose, ""), -1) {
			if !strings.Contains(l[1], ":") && !resolves(tree, p.name, l[1]) {
				broken = append(broken, p.name+": "+l[1])
			}
		}
	}
	return broken
}

func resolves(tree fs.FS, from, target string) bool {
	file, anchor, anchored := strings.Cut(target, "#")
	name := from
	if file != "" {
		name = path.Join(path.Dir(from), file)
	}
	if !anchored {
		_, err := fs.Stat(tree, name)
		return err == nil
	}
	p, err := readPage(tree, name)
	return err == nil && p.anchors()[anchor]
}

func TestLinksResolve(t *testing.T) {
	for _, broken := range brokenLinks(t, repository) {
		t.Errorf("broken link in %s", broken)
	}
}

func TestLinkCheckCanFail(t *testing.T) {
	tree := fstest.MapFS{
		"README.md": {Data: []byte("[a](docs/a.md#a-peers-weft-info) [b](docs/b.md) [c](docs/a.md#comment) ![d](d.svg) [e](https://example.com) `f[T](x)`\n")},
		"docs/a.md": {Data: []byte("# Top\n## A peer's `weft info`\n## Top\n```sh\n# comment\n```\n[`a`](../README.md) [b](#top-1) [`c`](#bottom) [d](README.md)\n")},
	}
	require.Equal(t, []string{
		"README.md: docs/b.md", "README.md: docs/a.md#comment", "README.md: d.svg", "docs/a.md: #bottom", "docs/a.md: README.md",
	}, brokenLinks(t, tree))
}
