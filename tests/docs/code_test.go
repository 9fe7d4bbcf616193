package docs

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/testenv"
)

// lines returns the tokens on each line of code that has any, so that spacing and comments do not count.
func lines(code string) (all []string) {
	file := token.NewFileSet().AddFile("", -1, len(code))
	var s scanner.Scanner
	s.Init(file, []byte(code), nil, 0)
	last := 0
	for pos, tok, text := s.Scan(); tok != token.EOF; pos, tok, text = s.Scan() {
		if tok == token.SEMICOLON && text == "\n" {
			continue
		}
		if line := file.Line(pos); line != last {
			all, last = append(all, ""), line
		}
		if text == "" {
			text = tok.String()
		}
		all[len(all)-1] += text + " "
	}
	return all
}

// compiledFunctions returns the lines of every function that builds on Linux, in tests and nested modules too.
func compiledFunctions(t *testing.T) (functions [][]string) {
	t.Helper()
	target := build.Default
	target.GOOS, target.GOARCH = "linux", "amd64"
	require.NoError(t, fs.WalkDir(repository, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && name != "." && (d.Name() == "testdata" || strings.ContainsAny(d.Name()[:1], "._")):
			return fs.SkipDir
		case d.IsDir() || path.Ext(name) != ".go":
			return nil
		}
		if builds, err := target.MatchFile(filepath.Join(root, path.Dir(name)), d.Name()); !builds {
			return err
		}
		source, err := fs.ReadFile(repository, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, decl := range file.Decls {
			if _, ok := decl.(*ast.FuncDecl); ok {
				functions = append(functions, lines(string(source[decl.Pos()-file.FileStart:decl.End()-file.FileStart])))
			}
		}
		return nil
	}))
	return functions
}

// checkQuote returns an error unless block is well-formed, and one function has its lines in order.
func checkQuote(block string, functions [][]string) error {
	_, asStatements := parser.ParseFile(token.NewFileSet(), "", "package p; func _() {"+block+"}", 0)
	_, asDeclarations := parser.ParseFile(token.NewFileSet(), "", "package p; "+block, 0)
	if asStatements != nil && asDeclarations != nil {
		return fmt.Errorf("it does not parse: %w", asStatements)
	}
	quoted, most := lines(block), 0
	if len(quoted) == 0 {
		return errors.New("it has no code")
	}
	for _, function := range functions {
		found := 0
		for _, line := range function {
			if line == quoted[found] {
				if found++; found == len(quoted) {
					return nil
				}
			}
		}
		most = max(most, found)
	}
	return fmt.Errorf("no function has it, from this line on: %s", quoted[most])
}

func isProgram(block string) bool { return strings.Contains("\n"+block, "\npackage main\n") }

// run builds a program against this module, and returns what it or the compiler prints.
func run(t *testing.T, program string) (string, error) {
	t.Helper()
	dir := t.TempDir()
	source, binary := filepath.Join(dir, "main.go"), filepath.Join(dir, "main.exe")
	require.NoError(t, os.WriteFile(source, []byte(program), 0o600))
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, source).CombinedOutput(); err != nil {
		return string(out), err
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(s string) bool { return strings.HasPrefix(s, "WEFT_") })
	cmd.Env = append(cmd.Env, "WEFT_DEVICES="+testenv.Loopback())
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestCodeIsCompiled(t *testing.T) {
	testenv.Slow(t)
	functions := compiledFunctions(t)
	greeting := "hello over tcp\n"
	if runtime.GOOS == "linux" {
		greeting = "hello over shm\n"
	}
	for _, p := range readPages(t, repository) {
		for k, block := range p.blocks {
			first := p.name == "README.md" && k == 0
			if !first && !isProgram(block) {
				assert.NoError(t, checkQuote(block, functions), "%s:\n%s", p.name, block)
			} else if out, err := run(t, block); assert.NoError(t, err, "%s:\n%s", p.name, out) && first {
				assert.Equal(t, greeting, out)
			}
		}
	}
}

func TestCodeCheckCanFail(t *testing.T) {
	functions := [][]string{
		lines("func f() {\n\ta, err := open(\"a b\")\n\tif err != nil {\n\t\treturn\n\t}\n\ta.use() // once\n}"),
		lines("func g() {\n\tother()\n}"),
	}
	require.NoError(t, checkQuote("a, err := open(\"a b\") // a remark\n\na.use()\n", functions))
	for block, want := range map[string]string{
		"a.misuse()\n":                       "from this line on: a . misuse",
		"a, err := open(\"ab\")\n":           "from this line on: a , err",
		"a.use()\na, err := open(\"a b\")\n": "from this line on: a , err",
		"a.use()\nother()\n":                 "from this line on: other",
		"if err != nil {\n":                  "does not parse",
		"// a.use()\n":                       "no code",
	} {
		require.ErrorContains(t, checkQuote(block, functions), want, block)
	}

	out, err := run(t, "package main\n\nfunc main() { missing() }\n")
	require.Error(t, err)
	require.Contains(t, out, "undefined: missing")
}
