package tests

import (
	"errors"
	"go/build"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type platform struct {
	os, arch string
	cgo      bool
}

var platforms = []platform{
	{"linux", "amd64", true},
	{"linux", "amd64", false},
	{"linux", "arm64", false},
	{"darwin", "arm64", false},
	{"windows", "amd64", false},
}

// loadGraph reads the module at root as it builds for p. It does so in this
// process, so that a change to any package voids go test's cached result.
func loadGraph(t *testing.T, root string, p platform) graph {
	t.Helper()
	target := build.Default
	target.GOOS, target.GOARCH, target.CgoEnabled = p.os, p.arch, p.cgo
	g := graph{}
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || !d.IsDir() {
			return err
		}
		dir := filepath.Join(root, name)
		if name != "." {
			_, err := os.Stat(filepath.Join(dir, "go.mod"))
			if nested := err == nil; nested || d.Name() == "testdata" || strings.ContainsAny(d.Name()[:1], "._") {
				return fs.SkipDir
			}
		}
		pkg, err := target.ImportDir(dir, 0)
		if _, empty := errors.AsType[*build.NoGoError](err); empty {
			return nil
		}
		g[name] = nil
		for imported, positions := range pkg.ImportPos {
			if within, ok := strings.CutPrefix(imported, module+"/"); ok {
				for _, pos := range positions {
					g[name] = append(g[name], use{filepath.Base(pos.Filename), within})
				}
			}
		}
		return err
	}))
	return g
}

// outsideDependencies lists all that ucp links on p, but for the standard library.
func outsideDependencies(t *testing.T, root string, p platform) []string {
	t.Helper()
	env := []string{"GOOS=" + p.os, "GOARCH=" + p.arch, "CGO_ENABLED=0"}
	if p.cgo {
		env[2] = "CGO_ENABLED=1"
	}
	return strings.Fields(execute(t, root, env, "go", "list", "-e", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "./ucp"))
}

func TestLayers(t *testing.T) {
	root := moduleRoot(t)
	assert.NotRegexp(t, replaceDirective, readFile(t, root, "go.mod"))
	for _, p := range platforms {
		g := loadGraph(t, root, p)
		require.Contains(t, g["ucp"], use{"defaults.go", "transports/tcp"}, "%+v", p)
		assert.Empty(t, g.violations(), "%+v", p)

		dependencies := outsideDependencies(t, root, p)
		require.Contains(t, dependencies, "go.uber.org/zap", "%+v", p)
		assert.Empty(t, strangers(dependencies), "%+v", p)
	}
}

// source returns a Go file that imports packages of this module.
func source(imports ...string) string {
	text := "package p\n"
	for _, pkg := range imports {
		text += `import _ "` + module + "/" + pkg + "\"\n"
	}
	return text
}

func TestLayerCheckCanFail(t *testing.T) {
	sound := map[string]string{
		"am/a.go":                           source(),
		"internal/wire/a.go":                source("uct"),
		"uct/a.go":                          source("am", "atomics"),
		"uct/emulate/a.go":                  source("uct"),
		"uct/emulate/a_test.go":             source("transports/self"),
		"transports/shm/a.go":               source("uct", "internal/wire", "transports/shm/internal/ring"),
		"transports/shm/internal/ring/a.go": source("am"),
		"ucp/defaults.go":                   source("transports/shm"),
		"ucp/a.go":                          source("uct/emulate", "ucp/internal/match"),
		"group/a.go":                        source("ucp"),
		"internal/perf/a.go":                source("ucp"),
		"cmd/weft/a.go":                     source("group", "internal/perf"),
		"nested/go.mod":                     "module nested\n",
		"nested/a.go":                       source("ucp"),
	}
	for _, c := range []struct{ file, imports, os, want string }{
		{"am/b.go", "uct", "linux", "uct"},
		{"am/b.go", "atomics", "linux", "atomics"},
		{"am/b.go", "internal/wire", "linux", "uct"},
		{"uct/ucttest/b.go", "transports/self", "linux", "transports/self"},
		{"transports/tcp/b.go", "transports/shm", "linux", "transports/shm"},
		{"transports/tcp/b.go", "ucp", "linux", "ucp"},
		{"transports/tcp/b_windows.go", "ucp", "windows", "ucp"},
		{"transports/tcp/b_darwin.go", "ucp", "darwin", "ucp"},
		{"ucp/b.go", "transports/shm", "linux", "transports/shm"},
		{"ucp/internal/match/defaults.go", "transports/shm", "linux", "transports/shm"},
		{"ucp/b.go", "group", "linux", "group"},
		{"rdmo/b.go", "group", "linux", "group"},
		{"group/b.go", "internal/perf", "linux", "internal/perf"},
		{"internal/pool/b.go", "ucp", "linux", "ucp"},
		{"internal/pool/b.go", "transports/tcp", "linux", "transports/tcp"},
	} {
		root := t.TempDir()
		writeTree(t, root, sound)
		writeTree(t, root, map[string]string{c.file: source(c.imports)})
		assert.Equal(t, []string{c.file + " must not depend on " + c.want},
			loadGraph(t, root, platform{c.os, "amd64", false}).violations())
	}

	for _, pkg := range []string{".", "util", "ucp/extra", "transports", "transports/shm/extra", "testsuite"} {
		root := t.TempDir()
		writeTree(t, root, map[string]string{pkg + "/a.go": source()})
		assert.Equal(t, []string{pkg + " fits no layer"}, loadGraph(t, root, platforms[0]).violations())
	}

	root := t.TempDir()
	writeTree(t, root, map[string]string{
		"go.mod":             "module " + module + "\n",
		"ucp/a.go":           source("internal/wire"),
		"internal/wire/a.go": "package p\nimport _ \"os\"\nimport _ \"golang.org/x/system\"\n",
	})
	assert.Equal(t, []string{"golang.org/x/system"}, strangers(outsideDependencies(t, root, platforms[0])))

	assert.Regexp(t, replaceDirective, "module m\n\nreplace a => ../a\n")
	assert.Regexp(t, replaceDirective, "module m\n\nreplace (\n\ta => ../a\n)\n")
}
